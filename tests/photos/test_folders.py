import subprocess
import sys
import unicodedata

import pytest

from own_files import noted, pictures, summary, write
from replicate import ReplicateError
from replicate.photos.listing import read_labelled, read_unlabelled


def split_folder(root, train, test):
    return pictures(root, *(f"{side}/{label}/1.jpg" for side in (train, test) for label in ("cat", "dog")))


def labels_and_sides(listing):
    return sorted((label, side) for _, _, label, side in summary(listing))


def test_nothing_in_a_folder_is_dropped_silently(tmp_path):
    cafe = unicodedata.normalize("NFD", "café")
    pictures(tmp_path, f"{cafe}/1.png", "cat/1.png", "cat/deep/2.png", "Rocket/1.png", "loose.png")
    (tmp_path / "cat/1.png").rename(tmp_path / "cat/no extension")
    for stray in (".DS_Store", "cat/._1.png", "cat/notes.txt", "Rocket/cut.JPG"):
        write(tmp_path / stray, "text")
    (tmp_path / "empty").mkdir()
    (tmp_path / "cat/up").symlink_to(tmp_path)
    listing = read_labelled(tmp_path)
    assert listing.classes == ["café", "cat", "Rocket"] and listing.labels.dtype == "int8"
    # The damaged picture stays a sample, so that decoding names it.
    assert [sample.id for sample in listing.samples] == [
        "Rocket/1.png", "Rocket/cut.JPG", f"{cafe}/1.png", "cat/deep/2.png", "cat/no extension",
    ]  # fmt: skip
    assert listing.labels.tolist() == [[-1, -1, 1], [-1, -1, 1], [1, -1, -1], [-1, 1, -1], [-1, 1, -1]]
    assert all(noted(listing, name) for name in (".DS_Store", "._1.png", "notes.txt", "empty", "loose.png"))


@pytest.mark.parametrize(
    ("train", "test", "side"),
    [
        ("train", "Test", "test"),
        ("training_set", "test_set", "test"),
        ("Train Data", "TestData", "test"),
        ("train", "valid", "val"),
        ("train2017", "val2017", "val"),
        ("cars_train", "cars_test", "test"),
        ("seg_train/seg_train", "seg_test/seg_test", "test"),
        ("cars_train/cars_train", "cars_test/cars_test", "test"),
        ("train/images", "test/images", "test"),
        ("archive/pets/train", "archive/pets/test", "test"),
    ],
)
def test_usual_names_for_sides_are_a_split(tmp_path, train, test, side):
    listing = read_labelled(split_folder(tmp_path, train, test))
    assert labels_and_sides(listing) == sorted((label, each) for label in ("cat", "dog") for each in ("train", side))


@pytest.mark.parametrize(
    "extra", ["new/1.jpg", "seg_pred/seg_pred/1.jpg", "val/1.jpg", "val/unknown/1.jpg", "x/y/1.jpg"]
)
def test_a_further_folder_beside_the_sides_is_passed_over_by_name(tmp_path, extra):
    listing = read_labelled(pictures(split_folder(tmp_path, "train", "test"), extra))
    assert len(listing.samples) == 4 and listing.classes == ["cat", "dog"]
    assert noted(listing, f"passed over {extra.split('/')[0]},")


@pytest.mark.parametrize("others", [[], ["test/1.jpg"], ["test/test/1.jpg"], ["unlabelled/1.jpg"]])
def test_one_labelled_side_is_no_split(tmp_path, others):
    listing = read_labelled(pictures(tmp_path, "train/cat/1.jpg", "train/dog/1.jpg", *others))
    assert labels_and_sides(listing) == [("cat", ""), ("dog", "")]


@pytest.mark.parametrize(
    "folders",
    [
        ["bus", "car", "train"],
        ["bus", "train/electric", "train/steam"],
        ["bus", "test", "train"],
        ["freight_train/a", "test_tube/a"],
        ["unknown", "valid/scanned"],
        ["0", "1"],
        ["drawings", "photos"],
        ["new", "old"],
    ],
)
def test_classes_that_are_named_like_sides_stay_classes(tmp_path, folders):
    listing = read_labelled(pictures(tmp_path, *(f"{folder}/1.jpg" for folder in folders)))
    assert labels_and_sides(listing) == [(folder.split("/")[0], "") for folder in folders]


def test_a_class_called_train_inside_a_split(tmp_path):
    listing = read_labelled(pictures(tmp_path, "train/train/1.jpg", "train/bus/1.jpg", "test/train/1.jpg"))
    assert labels_and_sides(listing) == [("bus", "train"), ("train", "test"), ("train", "train")]


def test_sides_by_unknown_names_get_a_note(tmp_path):
    listing = read_labelled(split_folder(tmp_path, "lernen", "prüfen"))
    assert listing.classes == ["lernen", "prüfen"] and noted(listing, "call them train and test")


def test_sides_with_no_classes_are_not_two_classes(tmp_path):
    write(pictures(tmp_path, "train/1.jpg", "test/2.jpg") / "train.csv", "id,label")
    listing = read_labelled(tmp_path)
    assert not listing.classes and "are sides of a split" in listing.problems[0] and "train.csv" in listing.problems[1]


def test_what_is_no_source_is_refused(tmp_path):
    write(pictures(tmp_path, "only/1.jpg") / "list.xlsx", "")
    for name, message in (("gone", "does not exist"), ("only/1.jpg", "one photograph"), ("list.xlsx", "as CSV")):
        with pytest.raises(ReplicateError, match=message):
            read_labelled(tmp_path / name)
    assert "only the class 'only'" in read_labelled(pictures(tmp_path / "alone", "only/1.jpg")).problems[0]


def test_folders_that_differ_in_letter_case_are_classes_of_their_own(tmp_path):
    names = [f"{label}/1.jpg" for label in "aAbB"]
    table = write(pictures(tmp_path / "letters", *names) / "list.csv", "path,label", *(f"{n},{n[0]}" for n in names))
    assert read_labelled(table.parent).classes == read_labelled(table).classes == ["A", "a", "B", "b"]
    pictures(tmp_path / "sides", "train/Cat/1.jpg", "train/dog/1.jpg", "test/cat/1.jpg", "test/dog/1.jpg")
    assert read_labelled(tmp_path / "sides").classes == ["cat", "dog"]


def test_the_limit_may_be_lifted(tmp_path):
    split_folder(tmp_path, "train", "test")
    with pytest.raises(ReplicateError, match="4 samples, past the limit of 3"):
        read_labelled(tmp_path, limit=3)
    assert len(read_labelled(tmp_path, limit=None).samples) == 4


def test_files_folders_and_tables_to_predict(tmp_path):
    pictures(tmp_path, "a.jpg", "new/b.jpg", "new/deep/c.jpg")
    table = write(tmp_path / "list.csv", "path,label,split,x,y,w,h", "a.jpg,,later,5,5,200,100")
    listing = read_unlabelled([tmp_path / "a.jpg", str(tmp_path / "new"), table])
    assert summary(listing) == [
        ("a.jpg", None, "", ""), ("b.jpg", None, "", ""), ("c.jpg", None, "", ""), ("a.jpg", (5, 5, 205, 105), "", ""),
    ]  # fmt: skip
    assert listing.labels.shape == (4, 0) and listing.samples[1].id == str(tmp_path / "new/b.jpg")
    (tmp_path / "none").mkdir()
    assert "no photograph" in read_unlabelled([tmp_path / "none"]).problems[0]


def test_listing_needs_no_torch():
    code = "import sys, replicate.photos.listing; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

import unicodedata

import pytest

from own_files import noted, pictures, summary, write
from replicate import ReplicateError
from replicate.photos.listing import read_labelled

LINES = [
    "path,label,left,top,right,bottom",
    "café/a.png,café,10,10,50.5,60",
    "café/a.png,café,40,5,140,95",
    "cat/b.png,cat,40,5,140,95",
    "cat/c.png,cat,,,,",
]
ROWS = [
    ("a.png", (10, 10, 50.5, 60), "café", ""),
    ("a.png", (40, 5, 140, 95), "café", ""),
    ("b.png", (40, 5, 140, 95), "cat", ""),
    ("c.png", None, "cat", ""),
]


@pytest.fixture
def read(tmp_path):
    pictures(tmp_path, "café/a.png", "cat/b.png", "cat/c.png", "a.jpg", "b.jpg", "c.jpg")
    return lambda *lines, **options: read_labelled(write(tmp_path / "list.csv", *lines, **options))


@pytest.mark.parametrize(
    ("lines", "encoding"),
    [
        (LINES, "utf-8"),
        ([line.replace(",", ";").replace("50.5", "50,5") + "\r" for line in LINES], "cp1252"),
        ([line.replace(",", "\t") for line in LINES], "utf-16"),
        (["sep=,", "Photo,,", "", "Image Path, Class ,XMin,YMin,XMax,YMax,", ",,,", *LINES[1:], ""], "utf-8-sig"),
        (['"' + line.replace("/", "\\").replace(",", '", "').replace(".png", ".PNG") + '"' for line in LINES], "utf-8"),
        ([*LINES[:-1], LINES[-1].replace(",cat", ",CAT ")], "utf-8"),
        ([*LINES[:-1], LINES[-1].replace(",cat", ",cat.")], "utf-8"),
        ([*LINES[:-1], LINES[-1].replace(",cat", ",\N{FULLWIDTH LATIN SMALL LETTER C}at")], "utf-8"),
        ([unicodedata.normalize("NFD", line) for line in LINES], "utf-8"),
        ([*LINES[:3], LINES[0], *LINES[3:]], "utf-8"),
        ([line.replace(".png", "") for line in LINES], "utf-8"),
    ],
)
def test_csvs_as_spreadsheets_save_them(read, lines, encoding):
    assert summary(read(*lines, encoding=encoding)) == ROWS


def test_text_that_is_not_unicode_gets_a_note(read):
    assert noted(read("path,label", "a.jpg,рыбалка", "b.jpg,сад", encoding="cp1251"), "read as Windows-1252")
    assert not read("path,label", "a.jpg,рыбалка", "b.jpg,сад").notes


def test_labels_stay_text(read):
    assert read("path,label", "a.jpg,NA", "b.jpg,007", "c.jpg,None").classes == ["007", "NA", "None"]
    assert read("path,label", "a.jpg,0", "b.jpg,1").classes == ["0", "1"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("gone.png,cat,1,1,9,9", "names 'gone.png', which is not a file"),
        ("x" * 5000 + ",cat,1,1,9,9", "which is not a file"),
        (",cat,1,1,9,9", "has no path"),
        ("a.jpg,,1,1,9,9", "has no label"),
        ("a.jpg,cat,1,1,9", "needs four numbers"),
        ("a.jpg,cat,1,1,nan,9", "needs four numbers"),
        ('a.jpg,cat,1,1,"1,234",9', "thousands or decimals"),
        ("a.jpg,cat,1,1,9,5,9", "more cells than the header"),
        ("a.jpg,cat,0.1,0.1,0.9,0.9", "in pixels"),
    ],
    ids=lambda text: text[:30],
)
def test_each_problem_is_named_by_its_line(read, line, words):
    (problem,) = read(*LINES, "", line).problems
    assert problem.startswith("line 7 of list.csv") and words in problem


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("Bild;Klasse;a;b;c;d", "line 1 has 'Bild', 'Klasse'.*call the column of files path"),
        ("path,breed", "has the columns 'path', 'breed'.*call the column of classes label"),
        ("path,class,category", "call just one of them label"),
        ("path,label,bbox", "'bbox', but must give a box as"),
        ("path,label,left,top", "give a box as"),
        ("path,label,x_center,y_center", "give a box as"),
    ],
)
def test_an_unclear_header_is_shown_with_what_to_rename(read, header, message):
    with pytest.raises(ReplicateError, match=message):
        read(header, *LINES[1:])


@pytest.mark.parametrize(
    "lines",
    [
        ["path,label,note", "a.jpg,cat,", 'b.jpg,dog,"blurry', "c.jpg,dog,"],
        ["path,label,note", "a.jpg,cat,", 'b.jpg,dog,"blurry', 'c.jpg,dog,5"'],
        ["path,label,note", "a.jpg,cat,", 'b.jpg,dog,"blurry', 'c.jpg,dog,"sharp"', "cat/b.png,cat,"],
        ["note,path,label", ",a.jpg,cat", '"blurry,b.jpg,dog', '5",c.jpg,dog'],
        ["path,label,split", "a.jpg,cat,train", 'b.jpg,"dog,test'],
        ["path,label,note", "a.jpg,cat,", 'b.jpg,dog,"blurry', *["c.jpg,dog,"] * 20_000],
    ],
)
def test_a_stray_quote_is_refused_by_its_line(read, lines):
    with pytest.raises(ReplicateError, match=r"line 3 of .* quotation mark"):
        read(*lines)


def test_a_cell_may_span_lines(read):
    listing = read("note,path,label,more", '"one,\ntwo",a.jpg,cat,"x\ny, z, w, v"', '5" wide,b.jpg,dog', ",gone,dog")
    assert [sample.id for sample in listing.samples] == ["a.jpg", "b.jpg"] and "line 6 " in listing.problems[0]


def test_rows_that_were_sorted_above_the_header_are_not_taken_for_a_title(read):
    with pytest.raises(ReplicateError, match=r"line 1 of .* above the header"):
        read("a.jpg,cat", "path,label", "b.jpg,cat", "c.jpg,dog")


@pytest.mark.parametrize("heading", ["group", "Subject", "patient_id", "Video ID", "person", "session"])
def test_usual_names_for_a_group(read, heading):
    assert read(f"path,label,{heading}", "a.jpg,cat,Ann", "b.jpg,dog,ann ", "c.jpg,dog,").groups == ["ann", "ann", ""]


def test_a_numbered_group_is_one_however_it_is_written(read):
    assert read("path,label,group", "a.jpg,cat,12", "b.jpg,dog,12.0", "c.jpg,dog,1.2E+01").groups == ["12"] * 3


def test_every_unused_column_is_named(read):
    listing = read(
        ",id,file,class,target,session,subject,width,coordinates", "0,7,a.jpg,cat,1,s,p,9,38.7 9.1", "1,8,b.jpg,dog"
    )
    assert listing.classes == ["cat", "dog"] and listing.groups == ["p", ""]
    assert noted(listing, "columns 'number 1', 'id', 'target', 'session', 'width', 'coordinates' of list.csv")


def test_the_split_column(read):
    assert read("path,label,Set", "a.jpg,cat,Training", "b.jpg,dog,valid", "c.jpg,dog,test_set").sides == [
        "train",
        "val",
        "test",
    ]
    assert "has the split '2'" in read("path,label,split", "a.jpg,cat,2").problems[0]
    assert read("path,label,dataset", "a.jpg,cat,flickr", "b.jpg,dog,train").sides == ["", ""]


def test_a_repeated_row_is_one_sample(read):
    listing = read(*LINES, LINES[1])
    assert summary(listing) == ROWS and noted(listing, "line 6 of list.csv repeats")
    # One on each side is a leak, which planning the split deals with.
    assert read("path,label,split", "a.jpg,cat,train", "a.jpg,cat,test", "b.jpg,dog,test").sides == [
        "train",
        "test",
        "test",
    ]


@pytest.mark.parametrize(
    ("table", "folder"),
    [
        ("labels.csv", "."),
        ("labels.csv", "images"),
        ("train.csv", "train_images"),
        ("train_labels.csv", "images/train"),
        ("trainLabels.csv", "train/train"),
        ("annotations/all.csv", "JPEGImages"),
    ],
)
def test_ids_with_no_extension_find_their_files(tmp_path, table, folder):
    pictures(tmp_path, f"{folder}/1.jpg", f"{folder}/2.png", "masks/1.png", "masks/2.png", "test/1.jpg")
    write(tmp_path / folder / "1.txt", "no picture")
    listing = read_labelled(write(tmp_path / table, "id,label", "1,cat", "2,dog"))
    assert [sample.image for sample in listing.samples] == [tmp_path / folder / "1.jpg", tmp_path / folder / "2.png"]


def test_no_namesake_stands_in_for_a_picture(tmp_path):
    pictures(tmp_path, *(f"{side}/{name}.jpg" for side in ("train", "test") for name in "12"))
    lines = ["id,label", "1,cat", "2,dog"]
    assert read_labelled(write(tmp_path / "train.csv", *lines)).samples[0].image == tmp_path / "train/1.jpg"
    with pytest.raises(ReplicateError, match="are in both"):
        read_labelled(write(tmp_path / "all.csv", *lines))
    listing = read_labelled(write(tmp_path / "all.csv", "id,label,split", "1,cat,train", "1,dog,test"))
    assert [sample.image.parent.name for sample in listing.samples] == ["train", "test"]
    pictures(tmp_path, "train/1.png", "test/3.jpg")
    first, second = read_labelled(write(tmp_path / "train.csv", *lines, "3,dog")).problems
    assert "may be '1.jpg', '1.png'" in first and "names '3', which is not a file" in second


def test_too_many_rows_are_refused_before_any_file_is_sought(read):
    with pytest.raises(ReplicateError, match="100,001 samples, past the limit of 100,000"):
        read("path,label", *(f"{number}.jpg,cat" for number in range(100_001)))


def test_a_table_with_spaces_between_its_cells_is_told_to_use_commas(read):
    with pytest.raises(ReplicateError, match=r"add such a header\. Commas, semicolons or tabs"):
        read("2", "Perched Ringed", "a.jpg  1 -1", "b.jpg -1  1")


def test_the_order_of_rows_decides_no_name(read):
    rows = ["a.jpg,Cat", "A.JPG,cat", "b.jpg,dog", "c.jpg,DOG"]
    for listing in (read("path,label", *rows), read("path,label", *reversed(rows))):
        assert listing.classes == ["cat", "dog"]
        assert sorted(sample.id for sample in listing.samples) == ["A.JPG", "b.jpg", "c.jpg"]


def test_paths_from_another_machine_keep_what_tells_them_apart(tmp_path):
    pictures(tmp_path, "train/cat/1.jpg", "train/dog/1.jpg")

    def read(folder):
        rows = [f"{folder}/{label}/1.jpg,{label}" for label in ("cat", "dog")]
        return read_labelled(write(tmp_path / "list.csv", "path,label", *rows))

    for folder in ("/gone/pets", r"C:\pets\train"):
        assert [sample.image.parent.name for sample in read(folder).samples] == ["cat", "dog"]
    for folder in ("/gone/test", "gone"):
        assert len(read(folder).problems) == 2

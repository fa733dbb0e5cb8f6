import shutil

import pytest

from miniatures import annotation
from replicate import ReplicateError
from replicate.datasets import find_dataset, read_dataset
from replicate.datasets.dataset import Box, Counts


def test_stanford40_boxes_count_from_one_and_include_both_ends(data):
    (data / "Stanford40/XMLAnnotations/drinking_001.xml").write_text(annotation("drinking", 1, 3, 7, 64))
    dataset = read_dataset("stanford40", data)
    assert dataset.samples[0].box == Box(0, 2, 7, 64)
    assert dataset.classes == ["drinking", "flying_a_kite", "waving_hands"]
    assert dataset.counts == Counts(3, 9, 6)
    assert all(
        s.id.startswith(dataset.classes[y.argmax()]) for s, y in zip(dataset.samples, dataset.labels, strict=True)
    )


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \t\n\n "),
        lambda text: text.replace("/", "\\"),
    ],
)
@pytest.mark.parametrize(
    ("name", "listing"),
    [("stanford40", "Stanford40/ImageSplits/train.txt"), ("sun397", "SUN397/Partitions/Testing_01.txt")],
)
def test_lists_as_editors_save_them(data, name, listing, rewrite):
    clean = read_dataset(name, data)
    (data / listing).write_bytes(rewrite((data / listing).read_text()).encode())
    again = read_dataset(name, data)
    assert (again.samples, again.splits, again.classes) == (clean.samples, clean.splits, clean.classes)


def test_sun397_classes_are_whole_paths_and_partitions_may_lie_beside(data):
    shutil.move(data / "SUN397/Partitions", data)
    dataset = read_dataset("sun397", data)
    assert dataset.classes == ["bakery/indoor", "casino/indoor", "sky"]
    assert dataset.counts == Counts(3, 9, 6, splits=2)
    assert len(dataset.samples) == 15 and set(dataset.splits[0].test) < set(dataset.splits[1].train)


def test_half_a_partition_is_refused(data):
    (data / "SUN397/Partitions/Testing_02.txt").unlink()
    with pytest.raises(ReplicateError, match=r"Testing_02\.txt"):
        read_dataset("sun397", data)


def test_a_subset_keeps_the_sides_apart(data):
    subset = read_dataset("stanford40", data).subset(classes=2, per_class=1)
    train, test = ([subset.samples[row].id for row in side] for side in subset.splits[0])
    assert (train, test) == (["drinking_001", "flying_a_kite_001"], ["drinking_004", "flying_a_kite_004"])
    assert subset.labels.tolist() == [[1, -1], [-1, 1]] * 2


def test_the_data_root_may_come_from_the_environment(data, tmp_path, monkeypatch):
    assert find_dataset("sun397") is None and find_dataset("sun397", tmp_path) is None
    monkeypatch.setenv("REPLICATE_DATA", str(data))
    assert find_dataset("sun397").counts.classes == 3

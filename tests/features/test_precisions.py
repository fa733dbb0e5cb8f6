import pytest
import torch

import replicate
from miniatures import persons_to_score, write_photographs
from replicate import ReplicateError
from replicate.datasets.examples import photograph
from replicate.experiments.opening import SAFE_IN_8_BITS, precision_for, precision_like
from replicate.experiments.reproduction import reproduce
from replicate.features.backbones import load_backbone
from replicate.features.network import Network
from replicate.features.pyramid import crop
from replicate.reporting.benchmarks import benchmark

PIXELS = crop(photograph("chelsea", 150))
VNNI, AVX2, ARM = "+sse2,+avx2,+avx512bw,+avx512vnni", "+sse2,+avx2", "+neon"


@pytest.fixture(scope="module")
def dinov2():
    return Network("dinov2-small", device="cpu", engine="winograd")


def error(ours, exact):
    return (ours - exact).norm() / exact.norm()


@pytest.mark.parametrize(
    ("features", "engine", "precision", "expected"),
    [
        (VNNI, "auto", "auto", ("winograd", "int8")),
        (AVX2 + ",+avxvnni", "auto", "auto", ("winograd", "int8")),
        (AVX2 + ",+avx512bw", "auto", "auto", ("winograd", "int16")),
        (AVX2, "auto", "auto", ("winograd", "int16")),
        (VNNI, "torch", "auto", ("torch", "float32")),
        (ARM, "auto", "auto", ("torch", "float32")),
        (ARM, "auto", "int16", ("winograd", "int16")),  # as a record asks
        (VNNI, "auto", precision_like("auto"), ("winograd", "int16")),
        (VNNI, "auto", precision_like("float16"), ("winograd", "int16")),
        (AVX2, "auto", precision_like("int8"), ("winograd", "int8")),
        (ARM, "auto", precision_like("int8"), ("torch", "float32")),
    ],
)
def test_a_transformers_arithmetic_suits_the_processor(dinov2, monkeypatch, features, engine, precision, expected):
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    identity = Network(dinov2.backbone, device="cpu", engine=engine, precision=precision).identity
    assert (identity["engine"], identity["precision"]) == expected


@pytest.mark.parametrize(
    ("engine", "features", "expected"),
    [("winograd", VNNI, "int16"), ("winograd", ARM, "float32"), ("torch", AVX2, "float32")],
)
def test_convolutions_take_int16_only_where_that_is_faster(resnet18, monkeypatch, engine, features, expected):
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    assert Network(resnet18.backbone, device="cpu", engine=engine, precision="auto").precision == expected


def test_convolutions_refuse_int8(resnet18):
    with pytest.raises(ReplicateError, match="only plain vision transformers"):
        Network(resnet18.backbone, device="cpu", precision="int8")


def test_a_network_that_was_not_measured_is_rounded_only_on_request():
    assert precision_for("resnet18", "auto") == precision_for("resnet18", precision_like("auto")) == "float32"
    assert precision_for("resnet18", "int16") == "int16"
    assert precision_for("vgg16", "auto") == "16-bit"


def test_only_the_networks_that_passed_take_8_bits_by_default():
    measured = benchmark("eight-bits")["networks"]
    assert set(SAFE_IN_8_BITS) == {name for name, found in measured.items() if found["largest_loss"] <= 0.1}
    assert precision_for("dinov2-small", "auto") == "auto"
    assert precision_for("dinov2-small", precision_like("auto")) == "16-bit"  # as an earlier model stores it


@pytest.mark.parametrize(("engine", "precision"), [("winograd", "int16"), ("torch", "float16")])
def test_vgg16_is_close_in_16_bits(vgg16, engine, precision):
    network = Network(vgg16.backbone, device="cpu", engine=engine, precision=precision)
    (ours,), (exact,) = (each.descriptors(PIXELS, [0.33]) for each in (network, vgg16))
    assert ours.dtype == torch.float32 and 1e-4 < error(ours, exact) < 5e-3
    assert network.identity["precision"] == precision and vgg16.identity["precision"] == "float32"


def test_resnet50_is_close_in_int16():
    backbone = load_backbone("resnet50")
    ours, exact = (Network(backbone, device="cpu", precision=each).maps([PIXELS])[0] for each in ("int16", "float32"))
    assert 1e-5 < error(ours, exact) < 1e-2


@pytest.mark.parametrize(("precision", "least", "most"), [("int16", 1e-5, 2e-3), ("int8", 1e-2, 7e-2)])
def test_dinov2_is_close_and_ignores_the_other_pictures(dinov2, precision, least, most):
    network = Network(dinov2.backbone, device="cpu", precision=precision)
    (patches,), token = network.maps_and_pooled([PIXELS])
    (exact_patches,), exact_token = dinov2.maps_and_pooled([PIXELS])
    assert least < error(patches, exact_patches) < most and least < error(token, exact_token) < most
    maps, tokens = network.maps_and_pooled([255 - PIXELS, PIXELS, PIXELS[:30]])
    assert torch.equal(maps[1], patches) and torch.equal(tokens[1], token[0])


def test_records_models_and_the_cache_keep_the_precisions_apart(tmp_path, empty_cache, passes):
    dataset = replicate.read_dataset(write_photographs(tmp_path / "photos"))
    settings = {"backbone": "dinov2-small", "fc_view": {"side": 42}, "device": "cpu"}
    for precision in ("int16", "int8"):
        passes.clear()
        record = replicate.run(dataset, ["fc"], precision=precision, **settings)
        assert passes, "the other precision's features were taken from the cache"
        passes.clear()
        assert reproduce(record, dataset, device="cpu").run.network["precision"] == precision and not passes
        model = replicate.fit(dataset, "fc", precision=precision, engine="winograd", **settings)
        model.save(tmp_path / precision)
        loaded = replicate.load_model(tmp_path / precision, device="cpu", engine="winograd")
        assert loaded.precision == precision
        assert (loaded.network().precision == "int8") == (precision == "int8")
        assert (loaded.scores(persons_to_score()[:1]) == model.scores(persons_to_score()[:1])).all()


def test_int8_does_not_depend_on_the_number_of_threads(dinov2, two_threads):
    """Its rounding would turn a difference in the last bit into one of several per cent."""
    network = Network(dinov2.backbone, device="cpu", precision="int8")
    with_two = network.fully_connected([PIXELS], 6)
    torch.set_num_threads(1)
    assert torch.equal(network.fully_connected([PIXELS], 6), with_two)

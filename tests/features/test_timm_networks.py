import dataclasses
import functools
import hashlib
import re
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import timm
import torch

from replicate import ReplicateError
from replicate.features.backbones import load_backbone
from replicate.features.network import Network
from replicate.features.patches import from_shared_map, patch_by_patch
from replicate.features.pyramid import resize
from replicate.features.sizes import PatchLayout
from replicate.features.weights import find_source, stored_name, weights_file

PIXELS = 255 * torch.rand(101, 139, 3, generator=torch.Generator().manual_seed(0))
# Between them: a convolution after the last stage, layers after the pooling, TensorFlow's padding, unpadded
# convolutions, no `forward_intermediates`, and a mean and deviation that are not ImageNet's.
CONVOLUTIONAL = ["test_convnext", "test_efficientnet", "test_nfnet", "tf_mobilenetv3_small_minimal_100", "inception_v3"]
# Class token, pooling by attention, two class tokens, rotary positions, and maps with their channels last.
TRANSFORMERS = {
    "test_vit": 160,
    "test_vit3": 160,
    "deit_tiny_distilled_patch16_224": 224,
    "eva02_tiny_patch14_224": 224,
    "swin_tiny_patch4_window7_224": 224,
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """From an architecture to timm's own model with random weights, and the name of its file as a backbone."""
    folder = tmp_path_factory.mktemp("timm")

    @functools.cache
    def save(name, **options):
        torch.manual_seed(0)
        model = timm.create_model(name, num_classes=3, **options).eval().requires_grad_(False)
        for vector in (parameter for parameter in model.parameters() if parameter.ndim == 1):
            vector += 0.1 * torch.randn_like(vector)  # or a block that starts at zero would go untested
        path = folder / f"{name}-{len(options)}.pth"
        torch.save(model.state_dict(), path)
        return model, f"timm/{name}@{path}"

    return save


def as_timm_takes_it(model, pixels):
    normalise = timm.data.create_transform(**timm.data.resolve_model_data_config(model)).transforms[-1]
    return normalise(pixels.permute(2, 0, 1) / 255)[None]


def own_feature(model, pixels):
    return model.forward_head(model.forward_features(as_timm_takes_it(model, pixels)), pre_logits=True)


def assert_near(ours, reference):
    assert ours.shape == reference.shape
    assert (ours - reference).abs().max() <= 1e-4 * reference.abs().max()


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_a_convolutional_network_gives_timms_maps_and_feature(name, saved):
    model, backbone = saved(name)
    network = Network(backbone, "stride16", "cpu")
    images = as_timm_takes_it(model, PIXELS)
    outputs = []
    hook = model.get_submodule(network.backbone.layer).register_forward_hook(
        lambda _, inputs, output: outputs.append(output.clone())
    )
    last_map = model.forward_features(images)
    hook.remove()
    assert network.backbone.geometry.stride == 16
    assert_near(network.maps([PIXELS])[0], outputs[0][0].permute(1, 2, 0))
    assert_near(network.last_maps([PIXELS])[0], last_map[0].permute(1, 2, 0))
    assert_near(network.pooled([PIXELS], 6), own_feature(model, PIXELS))
    assert network.backbone.feature_width == model.head_hidden_size


@pytest.mark.parametrize(("name", "side"), TRANSFORMERS.items())
def test_a_transformer_gives_timms_tokens_and_feature(name, side, saved):
    model, backbone = saved(name)
    network = Network(backbone, device="cpu")
    pixels = resize(PIXELS, side, side)
    tokens = model.forward_features(as_timm_takes_it(model, pixels))[0].flatten(0, -2)
    assert_near(network.maps([pixels])[0].flatten(0, 1), tokens[getattr(model, "num_prefix_tokens", 0) :])
    assert_near(network.pooled([pixels], 6), own_feature(model, pixels))
    stride = network.backbone.geometry.stride
    assert network.maps([PIXELS])[0].shape == (101 // stride, 139 // stride, network.backbone.channels)
    assert network.pooled([PIXELS], 6).shape == (1, network.backbone.feature_width)


def test_a_transformers_tokens_at_another_size_are_those_of_a_model_made_for_it(saved):
    model, backbone = saved("test_vit")
    resized = timm.create_model("test_vit", num_classes=3, img_size=(96, 128)).eval().requires_grad_(False)
    resized.load_state_dict(timm.models.vision_transformer.checkpoint_filter_fn(model.state_dict(), resized))
    (expected,) = resized.forward_intermediates(as_timm_takes_it(model, PIXELS[:96, :128]), [2])[1]
    assert_near(Network(backbone, "blocks.2", "cpu").maps([PIXELS])[0], expected[0].permute(1, 2, 0))


def test_a_transformer_that_was_fine_tuned_at_another_size_keeps_its_positions(saved):
    model, backbone = saved("test_vit", img_size=64)
    pixels = PIXELS[:64, :64]
    assert_near(Network(backbone, device="cpu").pooled([pixels], 6), own_feature(model, pixels))


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("test_convnext", "stages.1"),
        ("test_resnet", None),
        ("test_vit", None),
        ("tf_mobilenetv3_small_minimal_100", "stride16"),
        ("inception_v3", "Conv2d_4a_3x3"),
    ],
)
def test_cells_are_exact_for_every_side(name, layer, saved):
    network = Network(saved(name)[1], layer, "cpu")
    backbone, height = network.backbone, network.backbone.shape.smallest_side
    for side in range(1, height + 2 * backbone.geometry.stride + 1):  # the rule repeats with each stride
        (cells,) = network.maps([torch.zeros(height, side, 3)])
        assert cells.shape == (1, backbone.shape.cells(side), backbone.channels)
    if height > 1:
        with pytest.raises((RuntimeError, ValueError)):  # so no side that has a cell is passed over
            backbone.trunk(torch.zeros(1, 3, height - 1, height - 1))


def test_a_map_of_another_size_than_foretold_is_refused(saved):
    backbone = load_backbone(saved("test_resnet")[1])
    wrong = dataclasses.replace(backbone, shape=backbone.shape._replace(padding=0))
    with pytest.raises(ReplicateError, match="irregular sizes"):
        Network(wrong, device="cpu").maps([PIXELS])


@pytest.mark.parametrize(
    ("name", "layer"), [("test_convnext", "stages.2"), ("test_resnet", "layer3"), ("inception_v3", "Mixed_5d")]
)
def test_cells_are_centred_where_the_geometry_says(name, layer, saved):
    """A column of NaN spoils the cells that see it. Over one stride of columns, they lie evenly about it."""
    backbone = load_backbone(saved(name)[1], layer)
    stride, offset, _ = backbone.geometry
    errors = []
    for column in range(160, 160 + stride):
        image = torch.zeros(1, 3, backbone.shape.smallest_side, 340)
        image[..., column] = torch.nan
        spoiled = backbone.trunk(image)[0, :, 0].isnan().any(dim=0).nonzero()
        errors.append(stride * (spoiled.min() + spoiled.max()).item() / 2 + offset - column)
    assert np.mean(errors) == 0


@pytest.mark.parametrize("name", ["test_convnext", "inception_next_atto", "mambaout_femto", "test_vit"])
def test_both_routes_of_mop_give_features_of_one_width(name, saved):
    model, backbone = saved(name)
    network = Network(backbone, "stride16", "cpu")
    layout, image = PatchLayout(side=224, sizes=(160, 128), stride=64), resize(PIXELS, 224, 224)
    (last_map,) = network.last_maps([image])
    shared = from_shared_map(network.head, network.backbone.last_geometry, last_map, layout.levels(224, 224))
    separate = patch_by_patch(network, image, layout)
    shapes = [(patches, network.backbone.feature_width) for patches in (1, 4, 4)]
    assert [level.shape for level in shared] == [level.shape for level in separate] == shapes
    assert_near(shared[0], last_map.mean((0, 1))[None] if name == "test_vit" else own_feature(model, image))


def test_the_identity_has_the_full_name_and_the_files_hash(saved):
    backbone = saved("test_convnext")[1]
    network = Network(backbone, device="cpu")
    assert network.identity == {
        "architecture": "timm/test_convnext.r160_in1k",
        "layer": "last",
        "weights_sha256": hashlib.sha256(weights_file(backbone).read_bytes()).hexdigest(),
        "engine": "torch",
        "device": "cpu",
        "precision": "float32",
    }
    with pytest.raises(ReplicateError, match="winograd engine cannot run timm/test_convnext"):
        Network(network.backbone, device="cpu", engine="winograd")
    with pytest.raises(ReplicateError, match="at least 32 x 32"):
        network.pooled([PIXELS[:31]], 6)


def test_timms_name_for_a_short_name_is_the_same_backbone(resnet18):
    path = weights_file("resnet18")
    assert resnet18.backbone.digest == hashlib.sha256(path.read_bytes()).hexdigest()
    for name in ("timm/resnet18.a1_in1k", "timm/resnet18", f"timm/resnet18@{path}"):
        assert Network(name, device="cpu").identity == resnet18.identity


def test_a_name_downloads_from_its_own_repository(saved, monkeypatch):
    model, local = saved("test_convnext")
    files = {("timm/test_convnext.r160_in1k", "model.safetensors"): weights_file(local)}
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *address, revision: files[address])
    assert_near(Network("timm/test_convnext", device="cpu").pooled([PIXELS], 6), own_feature(model, PIXELS))
    with pytest.raises(ReplicateError, match=r"cannot download .* timm/test_vit.r160_in1k@FILE"):
        weights_file("timm/test_vit")


@pytest.mark.parametrize(
    ("backbone", "layer", "message"),
    [
        ("timm/convnext_tiny.fb_in22", None, r"did you mean timm/convnext_tiny\.fb_in22k"),
        ("timm/convnxt_tiny", None, "did you mean timm/convnext_tiny"),
        ("convnext_tiny.fb_in22k", None, r"did you mean timm/convnext_tiny\.fb_in22k"),
        ("ResNet-18", None, "did you mean resnet18"),
        ("timm/", None, "lists its names"),
        ("timm/test_vit@absent.pth", None, "no weights file 'absent.pth'"),
        ("timm/test_vit@", None, "no weights file ''"),
        ("timm/maxvit_pico_rw_256", None, "does not take images of every size"),
        ("timm/convit_tiny", None, "gives no feature map|images of every size"),  # by timm's version
        ("timm/test_convnext", "layer3", "choose from last, stages.3, stages.2"),
    ],
)
def test_a_wrong_choice_is_refused_before_any_download(backbone, layer, message, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: pytest.fail("downloaded"))
    with pytest.raises(ReplicateError, match=message):
        load_backbone(backbone, layer)


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "book/networks.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example, {})


def test_a_file_in_a_folder_called_timm_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "timm").mkdir()
    (tmp_path / "timm/mine.pth").touch()
    assert find_source("timm/mine.pth").name is None
    assert stored_name("timm/mine.pth") == "mine.pth"


@pytest.mark.parametrize(
    ("backbone", "stored"),
    [
        ("vgg16", "vgg16"),
        ("timm/vgg16.tv_in1k", "vgg16"),
        ("timm/convnext_tiny.fb_in22k", "timm/convnext_tiny.fb_in22k"),
        ("timm/convnext_tiny@/home/me@lab/best.pth", "timm/convnext_tiny@best.pth"),
        ("~/runs@lab/best.pth", "best.pth"),
    ],
)
def test_a_stored_name_has_no_local_folders(backbone, stored):
    assert stored_name(backbone) == stored_name(stored) == stored

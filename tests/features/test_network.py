import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
from PIL import Image
from torchvision.transforms.functional import normalize

from replicate import ReplicateError
from replicate.datasets.dataset import Box
from replicate.datasets.examples import photograph
from replicate.features.backbones import load_backbone
from replicate.features.network import Network
from replicate.features.pyramid import crop, resize, zoom
from replicate.features.sizes import grow
from replicate.features.weights import weights_file

PIXELS = crop(photograph("chelsea", 150))


def as_torchvision_takes_it(pixels):
    return normalize(pixels.permute(2, 0, 1)[None] / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def assert_near(ours, reference):
    assert ours.shape == reference.shape
    assert (ours - reference).abs().max() <= 1e-4 * reference.abs().max()


def plain_model(name):
    """torchvision's own module, with timm's tensors renamed."""
    state = safetensors.torch.load_file(weights_file(name))
    for timm, index in {"pre_logits.fc1": 0, "pre_logits.fc2": 3, "head.fc": 6}.items() if name == "vgg16" else ():
        state[f"classifier.{index}.weight"] = state.pop(f"{timm}.weight").flatten(1)
        state[f"classifier.{index}.bias"] = state.pop(f"{timm}.bias")
    with torch.device("meta"):
        model = torchvision.models.get_model(name)
    model.load_state_dict(state, assign=True)
    return model.eval().requires_grad_(False)


@pytest.mark.parametrize("name", ["vgg16", "resnet18", "resnet50"])
def test_descriptors_and_fc_match_torchvision_in_either_engine(name, request):
    network = Network(name, device="cpu") if name == "resnet50" else request.getfixturevalue(name)
    model = plain_model(name)
    parts = list(model.children())
    trunk = model.features[:-1] if name == "vgg16" else torch.nn.Sequential(*parts[:-2])
    scales = [0.5, 1.1]
    maps = [trunk(as_torchvision_takes_it(zoom(PIXELS, scale)))[0].permute(1, 2, 0) for scale in scales]
    pooled = torch.nn.Sequential(*parts[:-1])(as_torchvision_takes_it(resize(PIXELS, 224, 224))).flatten(1)
    by_layer = {6: model.classifier[:2](pooled), 7: model.classifier[:5](pooled)} if name == "vgg16" else {7: pooled}
    for each in (network, Network(network.backbone, device="cpu", engine="torch")):
        for ours, expected in zip(each.descriptors(PIXELS, scales), maps, strict=True):
            assert_near(ours, expected)
        for layer, expected in by_layer.items():
            assert_near(each.fully_connected([PIXELS], layer), expected)


def test_vgg19_from_a_torchvision_state_dict(tmp_path):
    torch.manual_seed(0)
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"]).requires_grad_(False)
    state = {f"features.{name}": value for name, value in features.state_dict().items()}
    for weight in (value for value in state.values() if value.ndim > 1):
        torch.nn.init.kaiming_normal_(weight)
    for index, inputs in ((0, 25088), (3, 4096)):  # expanded from one number, to keep the file small
        state |= {
            f"classifier.{index}.weight": torch.zeros(1).expand(4096, inputs),
            f"classifier.{index}.bias": torch.zeros(4096),
        }
    torch.save(state, tmp_path / "mine.pth")
    network = Network(str(tmp_path / "mine.pth"), device="cpu")
    assert network.backbone.name == "vgg19"
    expected = features[:-1](as_torchvision_takes_it(PIXELS))[0].permute(1, 2, 0)
    assert_near(network.descriptors(PIXELS, [1.0])[0], expected)


def test_conv5_is_relu5_before_its_relu(vgg16):
    before = Network("vgg16", "conv5", "cpu")
    (descriptors,) = before.descriptors(PIXELS, [0.8])
    assert descriptors.min() < 0
    assert torch.equal(descriptors.relu(), vgg16.descriptors(PIXELS, [0.8])[0])
    assert torch.equal(before.fully_connected([PIXELS], 6), vgg16.fully_connected([PIXELS], 6))


def test_a_seven_pixel_box_has_descriptors_only_when_zoomed(vgg16):
    tiny = crop(photograph("chelsea"), Box(100, 100, 107, 107))
    assert [tuple(level.shape) for level in vgg16.descriptors(tiny, [0.5, 2.5, 1.0])] == [
        (0, 0, 512),
        (1, 1, 512),
        (0, 0, 512),
    ]
    assert vgg16.descriptors(tiny, [0.5])[0].numel() == 0
    assert vgg16.fully_connected([tiny], 6).isfinite().all()


def test_maps_and_pooled_take_images_at_their_own_size(resnet18):
    body = torch.nn.Sequential(*list(plain_model("resnet18").children())[:-2])
    expected = body(as_torchvision_takes_it(PIXELS))[0].permute(1, 2, 0)
    assert_near(resnet18.maps([PIXELS])[0], expected)
    assert_near(resnet18.pooled([PIXELS], 6), expected.mean((0, 1))[None])
    assert resnet18.backbone.feature_width == 512


@pytest.mark.parametrize("engine", ["winograd", "torch"])
@pytest.mark.parametrize(("name", "layer"), [("resnet18", "layer3"), ("vgg16", "conv5"), ("dinov2-small", None)])
def test_one_call_gives_both_the_maps_and_the_pooled_features(name, layer, engine):
    network, images = Network(name, layer, "cpu", engine), [PIXELS[:50, :70], PIXELS[:64, :45]]
    maps, pooled = network.maps_and_pooled(images)
    assert all(torch.equal(*pair) for pair in zip(maps, network.maps(images), strict=True))
    assert_near(pooled, torch.cat([network.pooled([image], 6) for image in images]))


def test_an_image_too_small_to_pool_is_refused(vgg16):
    assert vgg16.pooled([PIXELS[:16, :40]], 7).shape == (1, vgg16.backbone.feature_width)
    with pytest.raises(ReplicateError, match="at least 16 x 16"):
        vgg16.pooled([PIXELS[:15, :40]], 7)


def test_boxes_grow_by_half_about_their_centre_and_are_clipped():
    assert grow(Box(40, 40, 80, 120), (500, 500)) == (30, 20, 90, 140)
    assert grow(Box(0, 40, 40, 120), (500, 130)) == (0, 20, 50, 130)


@pytest.mark.parametrize("scale", [0.5, 1.7])
def test_zoom_is_pillows_antialiased_bicubic(scale):
    ours = zoom(PIXELS, scale)
    theirs = photograph("chelsea", 150).resize(ours.shape[1::-1], Image.Resampling.BICUBIC)
    assert np.abs(ours.numpy() - np.asarray(theirs)).max() < 2


def test_unavailable_weights_are_named_and_never_swapped(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(ReplicateError, match=r"model.safetensors of .*timm/vgg19.tv_in1k.*--backbone FILE"):
        load_backbone("vgg19")


def test_wrong_weights_files_are_named(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(weights_file("resnet18").read_bytes()[:9999])
    safetensors.torch.save_file({"layer4.1.conv2.weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    for name in ("cut.safetensors", "other.safetensors", "absent.pth"):
        with pytest.raises(ReplicateError, match=name):
            load_backbone(str(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "is_plain"),
    [
        ("vit_tiny_patch16_224.augreg_in21k", True),
        ("vit_small_patch14_reg4_dinov2.lvd142m", True),
        ("deit3_small_patch16_224.fb_in1k", True),
        ("vit_xsmall_patch16_clip_224.tinyclip_yfcc15m", True),
        ("vit_wee_patch16_reg1_gap_256.sbb_in1k", False),
    ],
)
def test_plain_transformers_of_timm_give_its_values_in_either_engine(tmp_path, name, is_plain):
    import timm

    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0, dynamic_img_size=True, weight_init="skip").eval()
    for part, tensor in model.requires_grad_(False).named_parameters():
        tensor.uniform_(-0.05, 0.05).add_(1 if "norm" in part and part.endswith("weight") else 0)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "weights")
    fastest = Network(f"timm/{name}@{tmp_path / 'weights'}", device="cpu")
    assert fastest.engine == ("winograd" if is_plain else "torch")
    patch, settings = model.patch_embed.patch_size[0], model.pretrained_cfg
    image = PIXELS[: 3 * patch, : 5 * patch]
    tokens = model.forward_features(normalize(image.permute(2, 0, 1)[None] / 255, settings["mean"], settings["std"]))
    for network in (fastest, Network(fastest.backbone, device="cpu", engine="torch")):
        (descriptors,), pooled = network.maps_and_pooled([PIXELS[: 3 * patch + 5, : 5 * patch + 1]])
        assert_near(descriptors, tokens[0, model.num_prefix_tokens :].view(3, 5, -1))
        assert_near(pooled, model.forward_head(tokens, pre_logits=True))


def test_dinov2_gives_timms_patch_tokens_and_class_token():
    import timm

    model = timm.create_model("vit_small_patch14_dinov2", num_classes=0, dynamic_img_size=True, weight_init="skip")
    model.load_state_dict(safetensors.torch.load_file(weights_file("dinov2-small")))
    model.eval().requires_grad_(False)
    network = Network("dinov2-small", device="cpu")
    tiny, tokens = network.descriptors(PIXELS, [0.1, 1.0])
    assert tiny.numel() == 0 and tokens.shape == (7, 10, 384)
    assert_near(tokens.flatten(0, 1), model.forward_features(as_torchvision_takes_it(PIXELS[:98, :140]))[0, 1:])
    assert_near(network.fully_connected([PIXELS], 6), model(as_torchvision_takes_it(resize(PIXELS, 224, 224))))


def test_a_transformer_runs_in_torch_where_the_engine_has_no_vector_code(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    transformer = Network("dinov2-small", device="cpu", precision="auto")
    assert (transformer.engine, transformer.precision) == ("torch", "float32")
    assert Network(transformer.backbone, device="cpu", engine="winograd").engine == "winograd"
    assert Network("resnet18", device="cpu").engine == "winograd"

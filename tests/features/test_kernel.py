import functools
import platform

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.layers import Attention
from torch import nn

from replicate.features import kernel
from replicate.features.dense import RoundedAttention, RoundedLinear, RoundedPointwise
from replicate.features.winograd import WinogradConvolution

SIDES = st.integers(2, 41)


def check(tile, channels, relu, pool, shapes, rounded=False):
    torch.manual_seed(0)
    stem = nn.Conv2d(3, 64, 3, padding=1) if channels == 3 else None
    conv = nn.Conv2d(64 if stem else channels, 128, 3, padding=1)
    layers = [stem, nn.ReLU()] if stem else []
    reference = nn.Sequential(*layers, conv, *[nn.ReLU()] * relu, *[nn.MaxPool2d(2)] * pool).requires_grad_(False)
    maps = [torch.randn(*shape, channels) for shape in shapes]
    ours = WinogradConvolution(conv, tile, relu, pool, stem, rounded)
    for x, y in zip(maps, ours.on_maps(maps), strict=True):
        torch.testing.assert_close(
            y, reference(x.permute(2, 0, 1)).permute(1, 2, 0), atol=2e-2 if rounded else 1e-4, rtol=0
        )
        assert torch.equal(y, ours.on_maps([x])[0])  # packing changes no bit


def assert_rounded(ours, exact, tolerance=2e-4):
    assert ours.shape == exact.shape and (ours - exact).abs().max() <= tolerance * exact.abs().max()


def check_linear(rows, inputs, outputs, gelu):
    torch.manual_seed(0)
    layer, x = nn.Linear(inputs, outputs).requires_grad_(False), 4 * torch.randn(2, rows, inputs)
    assert_rounded(RoundedLinear(layer, gelu)(x), nn.functional.gelu(layer(x)) if gelu else layer(x))


def check_attention(tokens, heads, spread):
    torch.manual_seed(0)
    layer = Attention(64 * heads, heads, qkv_bias=True).requires_grad_(False)
    x = spread * torch.randn(2, tokens, 64 * heads)
    # The error of a score grows with its size, and so does the softmax's.
    assert_rounded(RoundedAttention(layer.qkv, layer.proj)(x), layer(x), 4e-4 * max(1, spread))


@given(st.integers(1, 110), st.sampled_from([64, 192]), st.sampled_from([64, 128]), st.booleans())
def test_linear_layers_match_torch(rows, inputs, outputs, gelu):
    check_linear(rows, inputs, outputs, gelu)


@given(st.integers(1, 200), st.integers(1, 3), st.sampled_from([0, 1, 4, 15]))
def test_attention_matches_timm_from_flat_scores_to_sharp_ones(tokens, heads, spread):
    check_attention(tokens, heads, spread)


@pytest.mark.parametrize("stride", [1, 2])
def test_pointwise_convolutions_match_torch(stride):
    conv, x = nn.Conv2d(64, 128, 1, stride, bias=False).requires_grad_(False), torch.randn(2, 64, 7, 10)
    assert_rounded(RoundedPointwise(conv)(x), conv(x))


@given(
    st.sampled_from([4, 6]),
    st.sampled_from([3, 16, 144, 192]),
    st.booleans(),
    st.booleans(),
    st.lists(st.tuples(SIDES, SIDES), min_size=1, max_size=4),
    st.booleans(),
)
def test_matches_torch_on_any_shapes(tile, channels, relu, pool, shapes, rounded):
    check(tile, channels, relu, pool, shapes, rounded)


@pytest.mark.parametrize("size", [0, 1e-6, 1, 1e12])
@pytest.mark.parametrize("channels", [slice(0, 1), slice(None)])
def test_integers_do_not_overflow_where_the_input_is_parallel_to_a_filter(size, channels):
    conv = nn.Conv2d(128, 64, 3, padding=1, bias=False).requires_grad_(False)
    x = torch.zeros(12, 12, 128)
    conv.weight.zero_()[:, channels], x[..., channels] = 1, size
    (ours,) = WinogradConvolution(conv, 4, rounded=True).on_maps([x])
    torch.testing.assert_close(ours, conv(x.permute(2, 0, 1)).permute(1, 2, 0), atol=0, rtol=5e-3)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these flags are x86's")
@pytest.mark.parametrize("flag", ["-mno-avx512f", "-mno-avx"])
def test_narrower_vectors_give_the_same(monkeypatch, flag):
    monkeypatch.setattr(kernel, "FLAGS", (*kernel.FLAGS, flag))
    monkeypatch.setattr(kernel, "library", functools.cache(kernel.library.__wrapped__))
    assert kernel.library().panel_width() <= 16
    check(6, 3, True, True, [(70, 65), (2, 3)])
    check(4, 32, False, False, [(45, 50), (1, 1)])
    check(6, 128, True, False, [(20, 31)], rounded=True)
    check_linear(50, 128, 192, gelu=True)
    check_attention(131, 2, 1)


def test_maps_that_the_kernel_would_misread_are_refused():
    layer = WinogradConvolution(nn.Conv2d(16, 64, 3, padding=1), 4)
    for wrong in (torch.zeros(4, 4, 8), torch.zeros(4, 4, 16, dtype=torch.float16)):
        with pytest.raises(ValueError, match="float32 maps"):
            layer.on_maps([wrong])
        with pytest.raises(ValueError, match="float32 rows"):
            RoundedLinear(nn.Linear(64, 64))(wrong)

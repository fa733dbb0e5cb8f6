import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from replicate import ReplicateError
from replicate.engine import machine_code as compiling
from replicate.engine.convolution import WinogradConvolution
from replicate.engine.dense import Dense, Patchwise, Pointwise, TransformerBlocks
from replicate.engine.machine_code import cached_code, machine_code
from replicate.engine.processor import this_processor
from replicate.features.transformer import Block, Design

SIDES = st.integers(2, 41)
BITS = st.sampled_from([32, 16, 8])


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


def assert_close(ours, exact, bits, slack=1):
    tolerance = slack * {32: 2e-6, 16: 2e-4, 8: 2e-2}[bits]
    assert ours.shape == exact.shape and (ours - exact).abs().max() <= tolerance * exact.abs().max()


def check_linear(rows, inputs, outputs, gelu, bits):
    torch.manual_seed(0)
    layer, x = nn.Linear(inputs, outputs).requires_grad_(False), 4 * torch.randn(2, rows, inputs)
    assert_close(Dense(layer, bits, gelu=gelu)(x), nn.functional.gelu(layer(x)) if gelu else layer(x), bits)


def check_block(tokens, heads, spread, bits):
    torch.manual_seed(0)
    block = Block(Design(channels=64 * heads, hidden=128)).requires_grad_(False)
    for vector in (block.norm1.bias, block.norm2.weight, block.norm2.bias, block.ls1.gamma, block.ls2.gamma):
        vector.normal_()
    block.norm1.weight.fill_(spread)
    x = 0.1 * torch.randn(2, tokens, 64 * heads) + 0.3
    # The error of a score grows with its size, and so does the softmax's.
    assert_close(TransformerBlocks([block], bits)(x), block(x), bits, slack=2 * max(1, spread))


def check_bytes():
    """Against the formula. Rotated numbers that are whole already, up to the largest, must come through exactly."""
    torch.manual_seed(0)
    rotation = torch.block_diag(*[torch.tensor(scipy.linalg.hadamard(64)) / 8] * 48)
    rows, filters = (torch.randint(-127, 128, (count, 3072)).float() for count in (7, 64))
    rows[:, 0] = filters[:, 0] = rows[0] = filters[0] = 127
    rows[1] = filters[1] = -127
    layer = nn.Linear(3072, 64, bias=False).requires_grad_(False)
    layer.weight.copy_(filters @ rotation)
    torch.testing.assert_close(Dense(layer, 8)(rows @ rotation), rows @ filters.T, atol=8, rtol=1e-6)


def test_eight_bits_multiply_exactly_and_do_not_overflow():
    check_bytes()


def test_eight_bits_keep_the_small_channels_beside_a_large_one_and_each_row_to_itself():
    torch.manual_seed(0)
    layer, x = nn.Linear(384, 64, bias=False).requires_grad_(False), torch.randn(150, 384)
    layer.weight[:, 5], x[:, 5], x[1] = 0, 60, 0
    x[2] *= 1e6
    dense = Dense(layer, 8)
    ours, exact = dense(x), layer(x)
    assert ((ours - exact).norm(dim=1) <= 0.05 * exact.norm(dim=1) + 1e-9).all()  # unrotated, it would be 0.14
    assert torch.equal(ours[140:], dense(x[140:]))


@given(st.integers(1, 200), st.sampled_from([64, 192, 2048]), st.sampled_from([64, 128]), st.booleans(), BITS)
def test_linear_layers_match_torch(rows, inputs, outputs, gelu, bits):
    check_linear(rows, inputs, outputs, gelu, bits)


@given(st.integers(1, 200), st.integers(1, 3), st.sampled_from([0, 1, 4, 15]), BITS)
def test_a_transformers_block_matches_torch_from_flat_scores_to_sharp_ones(tokens, heads, spread, bits):
    check_block(tokens, heads, spread, bits)


@pytest.mark.parametrize("bits", [32, 16])
@pytest.mark.parametrize("stride", [1, 2])
def test_pointwise_convolutions_match_torch(stride, bits):
    conv, x = nn.Conv2d(64, 128, 1, stride, bias=False).requires_grad_(False), torch.randn(2, 64, 7, 10)
    assert_close(Pointwise(conv, bits)(x), conv(x), bits)


def test_patches_are_projected_as_torch_projects_them():
    conv, x = nn.Conv2d(3, 64, 14, 14).requires_grad_(False), torch.randn(2, 3, 30, 55)
    assert_close(Patchwise(conv)(x), conv(x), bits=32)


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


@pytest.mark.skipif(platform.machine() != "x86_64" or not this_processor().has("avx2"), reason="needs AVX2")
@pytest.mark.parametrize(
    ("name", "features", "lanes"),
    [
        ("haswell", "+sse2,+avx2,+fma" + ",+avxvnni" * this_processor().has("avxvnni"), 8),
        ("x86-64", "+sse2", 4),
        ("generic", "", 4),
    ],
    ids=["AVX2", "SSE2", "plain vectors, as on any other processor"],
)
def test_narrower_vectors_give_the_same(monkeypatch, name, features, lanes):
    monkeypatch.setenv("NUMBA_CPU_NAME", name)
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    assert machine_code().processor.lanes == lanes
    for rounded in (False, True):
        check(6, 3, True, True, [(70, 65), (2, 3)], rounded)
        check(4, 32, False, False, [(45, 50), (1, 1)], rounded)
        check(6, 128, True, False, [(20, 31)], rounded)
    for bits in (32, 16, 8):
        check_linear(50, 128, 192, True, bits)
        check_block(131, 2, 1, bits)
    check_bytes()


def test_maps_that_the_kernel_would_misread_are_refused():
    layer = WinogradConvolution(nn.Conv2d(16, 64, 3, padding=1), 4)
    for wrong in (torch.zeros(4, 4, 8), torch.zeros(4, 4, 16, dtype=torch.float16)):
        with pytest.raises(ValueError, match="expected float32"):
            layer.on_maps([wrong])
        with pytest.raises(ValueError, match="expected float32"):
            Dense(nn.Linear(64, 64), bits=16)(wrong)


@pytest.fixture
def compilations(empty_cache, monkeypatch):
    """Grows by one for each compilation, which here gives the code that this process already has."""
    code, calls = machine_code().code, []
    monkeypatch.setattr(compiling, "compile_kernels", lambda processor: calls.append(processor) or code)
    return calls


def flip(content, index):
    return content[:index] + bytes([content[index] ^ 4]) + content[index + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[:-1], lambda whole: flip(whole, 3), lambda whole: flip(whole, 9000)],
    ids=["emptied", "cut off", "a bit of the checksum", "a bit of the code"],
)
def test_damaged_code_is_compiled_again_once(empty_cache, compilations, damage):
    code = cached_code(this_processor())
    (path,) = (empty_cache / "kernels").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cached_code(this_processor()) == cached_code(this_processor()) == code
    assert len(compilations) == 2


def test_each_processor_has_its_own_code_even_if_the_files_are_swapped(empty_cache, compilations):
    first, second = this_processor(), this_processor()._replace(features="+sse2")
    for processor in (first, second, first, second):
        cached_code(processor)
    assert compilations == [first, second]
    one, other = (empty_cache / "kernels").iterdir()
    one.write_bytes(other.read_bytes())
    for processor in (first, second):
        cached_code(processor)
    assert len(compilations) == 3


def test_a_process_compiles_once_for_all_its_threads_and_caches(compilations, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CPU_FEATURES", this_processor().features + ",")  # as yet unknown to this process
    with ThreadPoolExecutor(4) as pool:
        loaded = set(pool.map(lambda _: machine_code(), range(8)))
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "another"))
    assert loaded == {machine_code()} and len(compilations) == 1


def test_a_cache_that_cannot_be_written_only_costs_time(empty_cache, compilations, caplog):
    empty_cache.parent.write_text("a file in the folder's place")
    assert cached_code(this_processor()) == machine_code().code
    assert "set REPLICATE_CACHE" in caplog.text


def test_cached_code_runs_without_numba_and_without_compiling(compilations):
    cached_code(this_processor())
    script = (
        "import sys, torch; sys.modules['numba'] = sys.executable = None\n"
        "from replicate.engine.dense import Dense\n"
        "layer, x = torch.nn.Linear(64, 64), torch.ones(1, 64)\n"
        "assert torch.allclose(Dense(layer, bits=32)(x), layer(x), atol=1e-5)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_broken_numba_is_named(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs an older NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ReplicateError, match=r"Numba needs an older NumPy.*use the engine torch"):
        compiling.compile_kernels(this_processor())


def test_a_processor_that_llvm_cannot_name_keeps_its_features(monkeypatch):
    features = this_processor().features
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "generic")
    assert this_processor().features == features

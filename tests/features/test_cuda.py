"""A real GPU against the CPU. Without one, on_second_device.py covers the same code but for cuDNN's own steps."""

import numpy as np
import pytest
import torch

from replicate.coding.gmm import fit_mixture
from replicate.coding.vocabulary import FittedVocabulary
from replicate.datasets.examples import photograph
from replicate.experiments.extraction import statistics_on_device
from replicate.experiments.features import QuadrantStatistics, Statistics
from replicate.experiments.gram import products_on
from replicate.features.network import Network
from replicate.features.pyramid import crop
from replicate.features.sizes import View

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

PIXELS = crop(photograph("chelsea", 150))


@pytest.mark.parametrize("backbone", ["vgg16", "timm/vit_base_patch14_dinov2.lvd142m"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("auto", 1e-2)])
def test_cuda_gives_the_cpus_features(backbone, precision, tolerance):
    cpu = Network(backbone, device="cpu", engine="torch")
    cuda = Network(cpu.backbone, device="cuda", precision=precision)
    assert cuda.precision == {"auto": "float16"}.get(precision, precision)
    for compute in (
        lambda network: network.descriptors(PIXELS, [1.3])[0],
        lambda network: network.fully_connected([PIXELS, PIXELS[20:]], 7),
    ):
        expected = compute(cpu)
        assert (compute(cuda).cpu() - expected).norm() < tolerance * expected.norm()


def test_cuda_gives_the_cpus_sums():
    cpu = Network("vgg16", device="cpu", engine="torch")
    maps = dict(zip((0.9, 1.3), cpu.descriptors(PIXELS, [0.9, 1.3]), strict=True))
    vocabulary = FittedVocabulary(fit_mixture(maps[1.3].flatten(0, 1).numpy(), 2))
    features = [
        Statistics(View(), (1.3,), False, vocabulary),
        QuadrantStatistics(View(), (0.9, 1.3), False, vocabulary),
    ]
    on_cuda = {zoom: level.cuda() for zoom, level in maps.items()}
    place = (cpu.backbone.geometry, PIXELS.shape[:2])
    there = statistics_on_device(vocabulary, {each: [on_cuda[z] for z in each.zooms] for each in features}, *place)
    for feature, found in zip(features, there, strict=True):
        expected = feature.of_maps([maps[zoom] for zoom in feature.zooms], *place)
        assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


def test_cuda_gives_the_cpus_inner_products():
    block = np.random.default_rng(0).random((5000, 300), np.float32)
    np.testing.assert_allclose(products_on(block, block[:70], torch.device("cuda")), block @ block[:70].T, rtol=1e-5)

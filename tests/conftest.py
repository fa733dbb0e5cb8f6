import os

import pi_heif
import pillow_heif
import pytest
import safetensors.torch
import torch
from hypothesis import settings

from miniatures import write_hat27, write_mit67, write_stanford40, write_sun397, write_voc, write_willow
from replicate.engine.machine_code import machine_code
from replicate.features.backbones import load_backbone
from replicate.features.network import Network
from replicate.features.zf5 import SppNet
from replicate.storage import cache_root, check_writable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The first lets tests save HEIC. The second takes the reading of it back, for the decoder that users have.
pillow_heif.register_heif_opener()
pi_heif.register_heif_opener()
pillow_heif.register_heif_opener = pi_heif.register_heif_opener  # imageio calls this whenever it reads


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory, pytestconfig):
    """A new cache. Only the engine's machine code, whose key is its source, is shared with other runs of pytest."""
    os.environ["REPLICATE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("REPLICATE_DATA", None)
    check_writable(cache_root())
    kernels = pytestconfig.rootpath / ".pytest_cache" / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    (cache_root() / "kernels").symlink_to(kernels)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    machine_code()  # first, so that it is not among what a test finds in the new cache
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "cache"))
    return cache_root()


@pytest.fixture(scope="session")
def resnet18(shared_cache):
    return Network("resnet18", device="cpu", engine="winograd")


@pytest.fixture(scope="session")
def vgg16(shared_cache):
    return Network(load_backbone("vgg16"), device="cpu", engine="winograd")


@pytest.fixture(scope="session")
def zf5_file(tmp_path_factory):
    """ZF-5 with random weights and narrow fully connected layers: the cheapest backbone that has any."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "zf5.safetensors"
    model = SppNet(classes=3, bins=(6,), width=48)
    safetensors.torch.save_file(model.state_dict(), path)
    return path


@pytest.fixture
def data(tmp_path):
    """A data root with both miniatures, which a test may damage."""
    write_stanford40(tmp_path / "data" / "Stanford40")
    write_sun397(tmp_path / "data" / "SUN397")
    return tmp_path / "data"


@pytest.fixture
def more_data(tmp_path):
    """A data root with the miniatures of the other data sets."""
    root = tmp_path / "more"
    write_willow(root / "willowactions")
    write_voc(root / "VOCdevkit/VOC2010", 2010)
    write_voc(root / "VOCdevkit/VOC2012", 2012)
    write_hat27(root / "hatdb")
    write_mit67(root / "Indoor67")
    return root


@pytest.fixture
def two_threads():
    """`make test` gives each of its processes one. This is for the tests in which threads could change a result."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def passes(monkeypatch):
    """Grows by one for each call that runs the convolutions."""
    calls = []
    original = Network._run
    monkeypatch.setattr(Network, "_run", lambda *arguments: calls.append(1) or original(*arguments))
    return calls

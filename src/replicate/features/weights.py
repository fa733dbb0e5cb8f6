"""Finding and reading weights, by name from Hugging Face or from a local file."""

from pathlib import Path

import huggingface_hub
import safetensors.torch
import torch
from torch import Tensor

from replicate.errors import ReplicateError

REPOSITORIES = {
    "vgg19": "timm/vgg19.tv_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2-small": "timm/vit_small_patch14_dinov2.lvd142m",
}
FILE_NAME = "model.safetensors"


def weights_file(backbone: str) -> Path:
    """The file for a backbone's name, downloaded on first use, or the local file that `backbone` names."""
    if backbone not in REPOSITORIES:
        path = Path(backbone).expanduser()
        if not path.is_file():
            raise ReplicateError(f"{backbone} is neither a weights file nor one of {', '.join(REPOSITORIES)}")
        return path
    repository = REPOSITORIES[backbone]
    cached = huggingface_hub.try_to_load_from_cache(repository, FILE_NAME)
    try:
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # the hub passes on whatever its HTTP client raises
        raise ReplicateError(
            f"cannot download {FILE_NAME} of huggingface.co/{repository} ({type(error).__name__}): "
            "give a local copy as --backbone FILE, or choose another backbone"
        ) from error


def read_weights(path: Path) -> dict[str, Tensor]:
    """Tensors by name, from a safetensors file or a torch state dict. No code in the file is run."""
    try:
        if path.suffix.lower() in (".pt", ".pth", ".bin"):
            state = torch.load(path, map_location="cpu", weights_only=True)
        else:
            state = safetensors.torch.load_file(path)
        return {name: tensor.float() for name, tensor in state.items()}
    except Exception as error:  # a damaged file can fail in the unpickler in any way
        raise ReplicateError(
            f"cannot read weights from {path} ({type(error).__name__}): "
            "replace it with a whole .safetensors file or .pth state dict"
        ) from error

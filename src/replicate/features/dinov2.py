"""DINOv2-small (Oquab et al., 2024), from timm, as layers that give a feature map."""

import torch
from torch import Tensor, nn

PATCH = 14


class Tokens(nn.Module):
    """Images (N, 3, H, W) to the last patch tokens (N, 384, H // 14, W // 14), or the class token as a 1 x 1 map."""

    def __init__(self, transformer: nn.Module, class_token: bool) -> None:
        super().__init__()
        self.transformer, self.class_token = transformer, class_token

    def forward(self, images: Tensor) -> Tensor:
        """Pixels past the last whole patch are dropped, as VGG's pooling drops them."""
        rows, columns = (side // PATCH for side in images.shape[2:])
        tokens = self.transformer.forward_features(images[..., : rows * PATCH, : columns * PATCH])  # type: ignore[operator]
        grid = tokens[:, None, :1] if self.class_token else tokens[:, 1:].unflatten(1, (rows, columns))
        return grid.permute(0, 3, 1, 2)


def transformer(state: dict[str, Tensor]) -> nn.Module:
    """For any input size: its position embedding is interpolated."""
    with torch.device("cpu"):
        import timm  # slow to import

        model = timm.create_model("vit_small_patch14_dinov2", num_classes=0, dynamic_img_size=True, weight_init="skip")
    model.load_state_dict(state, assign=True)
    return model

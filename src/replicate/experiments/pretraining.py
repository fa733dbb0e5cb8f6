"""Training ZF-5 with an SPP layer from scratch, at two image sizes (Li and Zhou, "Pretraining")."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from replicate.datasets.dataset import Dataset
from replicate.datasets.images import open_image
from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.crops import check_samples
from replicate.experiments.measurements import save_measurement
from replicate.experiments.parallel import progress
from replicate.experiments.runner import summarise
from replicate.features.network import DEVIATION, MEAN, choose_device
from replicate.features.zf5 import SppNet
from replicate.storage import cache_root, check_new, replacing

SIDES = (224, 180)  # one an epoch, in turn, as in He et al.
BATCH = 32
LEARNING_RATE = 1e-4  # of Adam: the paper gives no optimiser

TO_INPUT = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, DEVIATION)])


def training_view(side: int) -> v2.Transform:
    """Shorter side 256, the centre or a corner at 224, a flip and a change of colour; then resized to `side`."""
    one_of_five = v2.Lambda(lambda image: v2.functional.five_crop(image, [224, 224])[int(torch.randint(5, ()))])
    flip, colour = v2.RandomHorizontalFlip(), v2.ColorJitter(0.2, 0.2, 0.2)
    return v2.Compose([v2.Resize(256), one_of_five, flip, colour, v2.Resize(side), TO_INPUT])


def pretrain(
    dataset: Dataset,
    out: Path,
    epochs: int,
    bins: Sequence[int],
    seed: int = 0,
    device: str = "auto",
    width: int = 4096,
) -> Iterator[dict[str, float]]:
    """Train on the first split, and yield each epoch's figures. Then write the weights, and a log beside them.

    Test images, if there are any, are only watched: the last epoch is the one kept. A checkpoint in the cache lets
    an interrupted call go on from its last whole epoch.
    """
    if epochs < 1 or not bins or min(bins) < 1 or list(bins) != sorted(set(bins), reverse=True):
        raise ReplicateError("pretraining needs one epoch or more, and positive bins that decrease, such as 6,3,2,1")
    if out.suffix.lower() != ".safetensors":
        raise ReplicateError(f"{out} must end in .safetensors")
    for path in (out, out.with_suffix(".json")):
        check_new(path)
    where = choose_device(device)
    data = summarise(dataset, check_samples(dataset.samples))
    settings = {"epochs": epochs, "bins": list(bins), "width": width, "seed": seed}
    checkpoint = cache_root() / "pretraining" / f"{cache.digest(cache.VERSION, data.fingerprint, settings)}.pt"
    train, test = dataset.splits[0]
    targets = torch.from_numpy(dataset.labels.argmax(axis=1))

    def batches(samples: Sequence[int], view: v2.Transform, label: str) -> Iterator[tuple[Tensor, Tensor]]:
        with progress(label, len(samples)) as bar:
            for rows in torch.tensor(samples).split(BATCH):
                images = torch.stack([view(open_image(dataset.samples[row].image)) for row in rows.tolist()])
                yield images.to(where, memory_format=torch.channels_last), targets[rows].to(where)
                bar.update(len(rows))

    torch.manual_seed(seed)
    model = SppNet(len(dataset.classes), bins, width).to(where)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    log: list[dict[str, float]] = []
    if checkpoint.exists():
        weights, moments, log = torch.load(checkpoint, map_location=where, weights_only=True)
        model.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    for epoch in range(len(log), epochs):
        torch.manual_seed(seed * epochs + epoch + 1)
        side, order = SIDES[epoch % 2], [train[row] for row in torch.randperm(len(train)).tolist()]
        figures = {"epoch": epoch + 1, "side": side, "loss": 0.0}
        model.train()
        for images, classes in batches(order, training_view(side), f"Epoch {epoch + 1} of {epochs}"):
            loss = nn.functional.cross_entropy(model(images), classes)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            figures["loss"] += loss.item() * len(classes) / len(train)
        if test:
            model.eval()
            centre = v2.Compose([v2.Resize(256), v2.CenterCrop(224), TO_INPUT])
            with torch.no_grad():
                hits = sum(int((model(x).argmax(dim=1) == y).sum()) for x, y in batches(test, centre, "Testing"))
            figures["test_accuracy"] = 100 * hits / len(test)
        log.append(figures)
        with replacing(checkpoint) as partial:
            torch.save((model.state_dict(), optimiser.state_dict(), log), partial)
        yield figures
    with replacing(out) as partial:
        safetensors.torch.save_file(
            {name: value.cpu().contiguous() for name, value in model.state_dict().items()}, partial
        )
    save_measurement(out.with_suffix(".json"), {"data": data.model_dump(), "settings": settings, "epochs": log})
    checkpoint.unlink()

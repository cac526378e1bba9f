"""A convolutional network, fed by a DataLoader that decodes and augments JPEG files."""

import itertools
import random
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor, nn
from torch.utils.data import Dataset

from benchmarks.programs.harness import Harness

FILES, CLASSES, STORED, CROPPED, EPOCHS = 256, 8, 192, 96, 100


class Photos(Dataset):
    def __init__(self, folder: Path) -> None:
        self.files = [folder / f"{number}.jpg" for number in range(FILES)]
        rng = np.random.default_rng(0)
        tints = rng.integers(64, size=(CLASSES, 3))
        for number, file in enumerate(self.files):
            pixels = rng.integers(192, size=(24, 24, 3)) + tints[number % CLASSES]
            Image.fromarray(pixels.astype(np.uint8)).resize((STORED, STORED)).save(file, quality=90)

    def __len__(self) -> int:
        return EPOCHS * FILES

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        chance = random.Random(index)  # so that any number of workers gives the same batches
        side = chance.randint(STORED // 2, STORED)
        left, top = (chance.randint(0, STORED - side) for _ in range(2))
        with Image.open(self.files[index % FILES]) as file:
            image = file.convert("RGB").crop((left, top, left + side, top + side))
        image = image.resize((CROPPED, CROPPED), Image.Resampling.BILINEAR)
        image = ImageOps.mirror(image) if chance.random() < 0.5 else image
        image = ImageEnhance.Brightness(image).enhance(chance.uniform(0.7, 1.3))
        return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255 - 0.5, index % CLASSES


harness = Harness(__doc__)
batch_size, widths = (64, (3, 64, 128, 256, 512)) if harness.on_gpu else (32, (3, 8, 16, 32))
blocks = [
    nn.Sequential(
        nn.Conv2d(narrow, wide, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(wide), nn.ReLU()
    )
    for narrow, wide in itertools.pairwise(widths)
]
model = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], CLASSES))
optimiser = harness.prepare(model, 1e-3)


def train_step(images: Tensor, labels: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    optimiser.step()
    return loss.detach()


with tempfile.TemporaryDirectory() as folder:
    loader = harness.make_loader(Photos(Path(folder)), batch_size=batch_size, shuffle=True)
    step = harness.wrap_step(train_step)
    for images, labels in harness.iterate(loader):
        harness.log(step(images.to(harness.device), labels.to(harness.device)))
harness.finish()

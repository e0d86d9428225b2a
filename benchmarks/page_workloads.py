"""What the benchmarks of the report and of studies share: items about images, and the images."""

from pathlib import Path

import numpy as np
from PIL import Image

ITEMS_AN_IMAGE = 5


def items_of(references: list[list[str]]) -> list[dict]:
    return [{"id": n, "image_id": n // ITEMS_AN_IMAGE, "rationale": texts} for n, texts in enumerate(references)]


def pictures(folder: Path, count: int, data: Path | None) -> Path:
    """JPEGs of COCO's usual size, named by number: a hundred of `data/images` enlarged, or else blurred noise."""
    folder.mkdir()
    real = sorted((data / "images").glob("*/*.jpg")) if data else []
    for number in range(min(count, 100)):
        noise = np.random.default_rng(number).integers(256, size=(48, 64, 3), dtype=np.uint8)
        with Image.open(real[number]) if real else Image.fromarray(noise) as image:
            image.resize((640, 480)).save(folder / f"{number}.jpg", quality=90)
    for number in range(100, count):
        (folder / f"{number}.jpg").hardlink_to(folder / f"{number % 100}.jpg")
    return folder

"""Derive the whitening table of private files from open imagery, and compare it with the shipped.

No scene set that private accuracy is reported on takes part. With a path, it writes the table.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageEnhance, ImageFilter
from rasterio.windows import Window

from ..devtools import samples
from ..models.encoders.loading import load_encoder
from ..models.scenes.whitening import TABLE, TABLE_ENCODER, TABLE_UNIT
from .common import BANEPA, data, header, row

_RANK, _SHRINKAGE = 64, 1.5
_CREDIT = """The centre, then 64 damped directions, in units of 0.0001; see docs/model-format.md.
Derived from Banepa (OpenAerialMap, CC BY 4.0), Yellowstone (NEON), NAIP (USDA) and
EuroSAT (Helber et al. 2019, Copernicus; MIT)."""


def main() -> None:
    table, shipped = derive(embed_views()), TABLE_UNIT * np.loadtxt(TABLE, delimiter=",")
    damping, known = (rows[1:].T @ rows[1:] for rows in (table, shipped))
    header("against the shipped table", "centre", "damping")
    gaps = np.linalg.norm(table[0] - shipped[0]), np.linalg.norm(damping - known)
    row(
        "relative distance",
        *(f"{a / np.linalg.norm(b):.3f}" for a, b in zip(gaps, (shipped[0], known), strict=True)),
    )


def derive(sources: list[np.ndarray]) -> np.ndarray:
    """Turn each source's (pictures, views, d) embeddings into the table's rows."""
    centre = np.mean([views[:, 0].mean(axis=0) for views in sources], axis=0)
    views = np.concatenate(sources)
    changes = (views - views.mean(axis=1, keepdims=True)).reshape(-1, len(centre))
    variances, axes = np.linalg.eigh(changes.T @ changes)
    ridge = _SHRINKAGE * variances.mean()
    kept = np.sqrt((variances[:-_RANK].mean() + ridge) / (variances[-_RANK:] + ridge))
    return np.vstack([centre, (axes[:, -_RANK:] * np.sqrt(1 - kept)).T[::-1]])


def write(table: np.ndarray, path: Path) -> None:
    np.savetxt(path, (table / TABLE_UNIT).round().astype(int), "%d", ",", header=_CREDIT)


def embed_views() -> list[np.ndarray]:
    encoder, random = load_encoder(TABLE_ENCODER, bulk=True), np.random.default_rng(0)
    naip = sorted(data("ortho/naip").glob("*.tif"))
    sources = (
        _crops(data(BANEPA), 350, 300, 2000, random),
        _crops(samples.AERIAL.fetch(), 60, 250, 1200, random),
        (crop for path in naip for crop in _crops(path, 40, 100, 400, random)),
        (Image.open(p).convert("RGB") for p in sorted(data("scenes/eurosat").glob("*/*"))[::13]),
    )
    return [
        np.array([encoder.embed(_views(picture, encoder.size, random)) for picture in pictures])
        for pictures in sources
    ]


def _crops(
    path: Path, count: int, low: int, high: int, random: np.random.Generator
) -> Iterator[Image.Image]:
    with rasterio.open(path) as dataset:
        while count:
            side = int(np.exp(random.uniform(np.log(low), np.log(high))))
            corner = random.integers(dataset.width - side), random.integers(dataset.height - side)
            pixels = dataset.read((1, 2, 3), window=Window(*corner, side, side))
            if (pixels.min(axis=0) > 250).mean() + (pixels.max(axis=0) == 0).mean() < 0.03:
                count -= 1
                yield Image.fromarray(np.moveaxis(pixels, 0, -1).astype(np.uint8))


def _views(picture: Image.Image, size: int, random: np.random.Generator) -> np.ndarray:
    """Return it plain, turned twice, askew, moved, tinted, blurred and from further away."""
    wide, margin = picture.resize((size * 5 // 4,) * 2, Image.BICUBIC), size // 8

    def crop(image: Image.Image, left: int, top: int) -> Image.Image:
        return image.crop((left, top, left + size, top + size))

    plain, corner = crop(wide, margin, margin), random.choice([0, 2 * margin], 2)
    pixels, gamma = np.array(plain), np.exp(random.normal(0, 0.25))
    gains = np.exp(random.normal(0, 0.12) + random.normal(0, 0.05, 3))
    tinted = Image.fromarray(((pixels / 255) ** gamma * gains * 255).clip(0, 255).astype(np.uint8))
    tinted = ImageEnhance.Color(tinted).enhance(np.exp(random.normal(0, 0.4)))
    tinted = ImageEnhance.Contrast(tinted).enhance(np.exp(random.normal(0, 0.25)))
    askew = wide.rotate(random.uniform(15, 75), Image.BICUBIC)
    askew = askew.resize((wide.width * 9 // 8,) * 2, Image.BICUBIC)
    views = (
        pixels,
        np.rot90(pixels),
        np.rot90(pixels, 2)[:, ::-1],
        crop(askew, size * 13 // 64, size * 13 // 64),
        crop(wide, *corner),
        tinted,
        plain.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.5))),
        wide.resize((size, size), Image.BICUBIC),
    )
    return np.stack([np.array(view) for view in views])


if __name__ == "__main__":
    write(derive(embed_views()), Path(sys.argv[1]))

"""The baseline: what one would write with open_clip alone.

As a script, `plain_loop.py ARCHITECTURE WEIGHTS BATCH IMAGE WINDOWS.npy` prints the loop's seconds.
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterable

import numpy as np
import open_clip
import rasterio
import torch
from PIL import Image
from rasterio.windows import Window


def load(
    architecture: str, weights: str, device: str = "cpu"
) -> Callable[[Iterable[Image.Image], int], np.ndarray]:
    model, _, preprocess = open_clip.create_model_and_transforms(architecture, pretrained=weights)
    model.eval().to(device)

    @torch.inference_mode()
    def embed(images: Iterable[Image.Image], batch: int) -> np.ndarray:
        tensors, vectors = map(preprocess, images), []
        while group := list(itertools.islice(tensors, batch)):
            found = model.encode_image(torch.stack(group).to(device), normalize=True)
            vectors.append(found.cpu().numpy())
        return np.vstack(vectors)

    return embed


def seconds(embed: Callable, image: str, windows: Iterable, batch: int) -> float:
    start = time.perf_counter()
    with rasterio.open(image) as dataset:
        tiles = (dataset.read(window=Window(*window)) for window in windows)
        embed((Image.fromarray(tile.transpose(1, 2, 0)) for tile in tiles), batch)
    return time.perf_counter() - start


def main(architecture: str, weights: str, batch: str, image: str, windows: str) -> None:
    print(seconds(load(architecture, weights), image, np.load(windows), int(batch)))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Propose the masks of whole blocks on a Dask cluster, as SAM takes more time than DINO."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray
from rasterio.windows import Window

from ...imagery.raster import Raster
from ...progress import silent
from ..dense.cluster import fill_cache
from ..disk_cache import ArrayCache
from .proposals import Proposer
from .scene import ObjectScene, encoder_pool

# Two rows of a column of blocks. The windows round a task are encoded by its neighbours too.
_BLOCKS_PER_TASK = 12


def propose_on_cluster(
    address: str,
    scene: ObjectScene,
    proposer: Proposer,
    cache: ArrayCache,
    keys: Mapping[Window, Hashable],
) -> None:
    """Store what `proposer.in_block` gives for each block."""
    # The sample of tokens is megabytes in each task, and is needed only to fit.
    background = replace(proposer.background, tokens=proposer.background.tokens[:0])
    similarity = replace(proposer.similarity, background=background)
    light = replace(proposer, background=background, similarity=similarity)
    work = partial(_propose, scene.picture, scene.patch, light)
    fill_cache(
        address, cache, keys, work, scene.picture, _BLOCKS_PER_TASK, "blocks", scene.progress
    )


def _propose(
    picture: Raster, patch: int, proposer: Proposer, blocks: list[Window]
) -> list[NDArray[Any]]:
    with (
        encoder_pool(1) as pool,
        ObjectScene(picture, patch, pool, silent, in_memory=True) as scene,
    ):
        return [proposer.in_block(scene, block) for block in blocks]

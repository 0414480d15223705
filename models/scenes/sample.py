"""A sample of a scene's unlabelled tiles, which shows how its ground varies."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..vectors import Vectors


@dataclass(frozen=True)
class SceneSample:
    """`vectors` are (tiles, d) embeddings; `scatter` is (d, d), about their `centre`."""

    vectors: Vectors

    @cached_property
    def centre(self) -> Vectors:
        return np.asarray(self.vectors.mean(axis=0))

    @cached_property
    def centred(self) -> Vectors:
        return self.vectors - self.centre

    @cached_property
    def scatter(self) -> Vectors:
        return self.centred.T @ self.centred

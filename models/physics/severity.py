"""Grades of burn severity from dNBR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ...options.results import MapClass
from ..landcover.block import Block, Mask
from .indices import Index
from .rules import Rule

GRADES = (
    MapClass(1, "low", "#ffd92f"),
    MapClass(2, "moderate-low", "#ff9900"),
    MapClass(3, "moderate-high", "#e31a1c"),
    MapClass(4, "high", "#7a0177"),
)
# Key and Benson (2006), as the USGS uses them.
_BOUNDS = (0.27, 0.44, 0.66)


@dataclass(frozen=True)
class Severity:
    dnbr: Index

    @classmethod
    def of(cls, rules: Sequence[Rule], is_required: bool) -> Severity | None:
        """Return the grading, if one of the rules knows dNBR."""
        found = [test.index for rule in rules for test in rule.tests if test.title == "dNBR"]
        if is_required and not found:
            raise LandSiftError(
                'Severity needs the class "burn scar", and an earlier and a later image with nir '
                "and swir2; give those, or skip this output."
            )
        return cls(found[0]) if found else None

    def grades(self, block: Block, is_burnt: Mask) -> NDArray[np.uint8]:
        """Return (rows, columns) codes of `GRADES`, and 0 where nothing burnt."""
        return np.asarray((np.digitize(self.dnbr(block.images), _BOUNDS) + 1) * is_burnt, np.uint8)

"""The allowed values of an option, declared once for the API, the tools and the docks."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ..errors import LandSiftError


@dataclass(frozen=True)
class Range:
    """The values from `low` to `high`, both included. `name` appears in the error message."""

    name: str
    low: int
    high: int

    def check(self, value: float | None) -> None:
        if value is not None and not self.low <= value <= self.high:
            raise LandSiftError(
                f"The {self.name} is {value:,}; choose one from {self.low:,} to {self.high:,}."
            )


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise LandSiftError(f'There is no {name} "{value}"; choose one of {", ".join(choices)}.')

"""Colours for classes that come without one."""

from __future__ import annotations

import colorsys


def distinct_colour(number: int) -> str:
    shares = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.6, 0.85)  # Golden steps never repeat.
    return "#" + bytes(round(255 * share) for share in shares).hex()

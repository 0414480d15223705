"""Colours for classes that come without one."""

from __future__ import annotations

import colorsys

# The golden ratio's fraction: steps of it keep any number of hues well spread.
_HUE_STEP = 0.618034
# Muted, so that the colours show on a white page as well as over imagery.
_SATURATION, _VALUE = 0.6, 0.85


def distinct_colour(number: int) -> str:
    """Return the "#rrggbb" colour of the class with this number."""
    rgb = colorsys.hsv_to_rgb(number * _HUE_STEP % 1, _SATURATION, _VALUE)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()

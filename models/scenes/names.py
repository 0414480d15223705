"""When two class names mean one class."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from ...errors import LandSiftError
from ...options.scenes import MAX_CLASSES
from ..words.catalogue import singular


def class_key(name: str) -> str:
    """Ignore case, a plural s and what separates words, but keep "1-1" from 11 and "A-" from A."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    joined = re.sub(r"(?<=[^\W\d_])[\W_]+(?=[^\W_])|(?<=\d)[\W_]+(?=[^\W\d_])", _separator, text)
    return singular(joined)


def merge_names(names: Iterable[str]) -> tuple[list[str], list[int]]:
    """Return the distinct classes as first spelt, and the number of the class of each name."""
    found: dict[str, tuple[int, str]] = {}
    numbers = [found.setdefault(class_key(name), (len(found), name.strip()))[0] for name in names]
    if len(found) > MAX_CLASSES:
        raise LandSiftError(
            f"There are {len(found):,} classes, past the limit of {MAX_CLASSES:,}; "
            "check that the class field holds names and not ids."
        )
    return [name for _, name in found.values()], numbers


def _separator(match: re.Match[str]) -> str:
    """Signs carry meaning, as in "slope > 5" and "slope < 5"."""
    return re.sub(r"[\s_\-./,:'()]", "", match[0])

"""When two class names mean one class."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from ...errors import LandSiftError
from ...options.scenes import MAX_CLASSES


def class_key(name: str) -> str:
    """Ignore case and what separates words, but keep "1-1" from 11 and "A-" from A."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])", "", text)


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

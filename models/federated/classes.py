"""One list of classes for all sites, and what is to be said about their names and sizes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...errors import LandSiftError
from ..model_file import Budget, Header
from ..scenes.names import class_key, merge_names
from ..words.catalogue import Catalogue
from .release import useful_size

ClassRows = list[NDArray[np.intp]]
"""For each site, the places of its classes in the joint list."""

# More names than this make a message too long to read.
_NAMED = 8


def renamed(headers: Sequence[Header], merge: Mapping[str, str]) -> list[Header]:
    """Give the classes that the user merged their new names."""
    known = {class_key(name) for header in headers for name in header.classes}
    if unknown := [name for name in merge if class_key(name) not in known]:
        raise LandSiftError(f'No file has the class "{unknown[0]}" to merge; check its spelling.')
    targets = {class_key(old): new for old, new in merge.items()}

    def final(name: str) -> str:
        for _ in range(len(targets) + 1):
            if (new := targets.get(key := class_key(name), name)) == name or class_key(new) == key:
                return new
            name = new
        raise LandSiftError(f'The merges of "{name}" run in a circle; leave one of them out.')

    return [replace(header, classes=tuple(map(final, header.classes))) for header in headers]


def join_classes(headers: Sequence[Header]) -> tuple[Header, ClassRows]:
    """Return the header of the files taken together, and each one's rows in it."""
    names, numbers = merge_names(name for header in headers for name in header.classes)
    counts = np.bincount(numbers, [count for header in headers for count in header.counts])
    scales = sorted((h.scale for h in headers if h.scale), key=lambda s: (s.metres or 0, s.pixels))
    first = next((header for header in headers if header.kind == "sums"), headers[0])
    joined = replace(
        first,
        kind="classifier" if first.kind == "statistics" else first.kind,
        classes=tuple(names),
        counts=tuple(counts.astype(int).tolist()),
        scale=scales[len(scales) // 2] if scales else None,
        privacy=_weakest([header.privacy for header in headers]),
    )
    ends = np.cumsum([len(header.classes) for header in headers])
    return joined, np.split(np.array(numbers), ends[:-1])


def similar_names(headers: Sequence[Header]) -> list[dict[str, str]]:
    """Pair each file's new names with earlier ones like them, unless some site uses both."""
    catalogue, earlier, found = Catalogue(), dict[str, str](), []
    holders: dict[str, set[int]] = {}
    for number, header in enumerate(headers):
        for name, count in zip(header.classes, header.counts, strict=True):
            holders.setdefault(class_key(name), set()).update([number] if count else [])
    for header in headers:
        new = {key: name for name in header.classes if (key := class_key(name)) not in earlier}
        pairs = (
            (name, other)
            for key, name in new.items()
            for other_key, other in reversed(earlier.items())
            if not holders[key] & holders[other_key] and catalogue.are_similar(name, other)
        )
        found.append(dict(pairs))
        earlier |= new
    return found


def scarce_classes(headers: Sequence[Header]) -> dict[str, int]:
    """Return the classes that drown in the noise of these files, with the examples they need."""
    joined, rows = join_classes(headers)
    budgets: list[list[float]] = [[] for _ in joined.classes]
    is_exact = np.zeros(len(budgets), bool)
    for header, own in zip(headers, rows, strict=True):
        for row in own[np.array(header.counts) > 0]:
            budgets[row] += [header.privacy.epsilon] if header.privacy else []
            is_exact[row] |= not header.privacy
    needs = zip(joined.classes, joined.counts, budgets, is_exact, strict=True)
    return {
        name: needed
        for name, count, epsilons, exact in needs
        if not exact and count < (needed := useful_size(*epsilons))
    }


def scarcity_warning(needs: Mapping[str, int]) -> str:
    return (
        f"By the files' noisy counts, there are too few examples of {listed(needs)} to be useful "
        f"under the privacy noise; a class needs about {max(needs.values())} in all, or better "
        "three times as many."
    )


def listed(names: Iterable[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    more = f" and {len(quoted) - _NAMED} more" if len(quoted) > _NAMED else ""
    return ", ".join(quoted[:_NAMED]) + more


def _weakest(budgets: Sequence[Budget | None]) -> Budget | None:
    """Sites hold different examples, so their budgets do not add up."""
    complete = [budget for budget in budgets if budget and budget.total_epsilon]
    if len(complete) < len(budgets):
        return None
    return Budget(
        *(max(values) for values in zip(*(vars(b).values() for b in complete), strict=True))
    )

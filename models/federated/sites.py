"""The sites' files: what each holds, and whether they belong together."""

from __future__ import annotations

import filecmp
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...imagery.fingerprint import sampled_digest
from ...options.results import SiteFile
from ..model_file import KINDS, Header, damaged, parse_header
from ..scenes.names import merge_names
from .tensor_files import Spec, TensorFile

_PER_CLASS = ("weight", "bias", "means", "prototypes")


@dataclass(frozen=True)
class Site:
    """`header` is None for other people's weights."""

    file: TensorFile
    header: Header | None

    @classmethod
    def of(cls, file: TensorFile) -> Site:
        header = parse_header(file.path, file.metadata)
        for name, spec in file.specs.items():
            if header and name in _PER_CLASS and spec.shape[:1] != (len(header.classes),):
                raise damaged(file.path, f'"{name}" does not fit its classes')
        return cls(file, header)

    @property
    def name(self) -> str:
        return self.file.path.name

    @property
    def kind(self) -> str:
        return KINDS[self.header.kind] if self.header else "weights from another program"

    @property
    def examples(self) -> float | None:
        if self.header:
            return sum(self.header.counts) or None
        stated = self.file.metadata.get("num_examples", "")
        return (int(stated) or None) if stated.isdecimal() and len(stated) < 16 else None

    def summary(self, problem: str = "") -> SiteFile:
        header = self.header
        classes = dict(zip(header.classes, header.counts, strict=True)) if header else {}
        kind = f"{self.kind}, round {header.round}" if header and header.round else self.kind
        return SiteFile(str(self.file.path), kind, classes, self.examples, problem)

    @cached_property
    def digest(self) -> str:
        return sampled_digest(self.file.path, 2**18)

    @cached_property
    def traits(self) -> dict[str, str]:
        """Return all that must be the same at every site, in words, most telling first."""
        traits, header = {"kind": f"holds {self.kind}"}, self.header
        if header:
            encoder = header.encoder
            version = f"{encoder.architecture}, {encoder.revision[:8]}, {encoder.preprocessing}"
            traits["encoder"] = f"uses the encoder {version}"
            traits["round"] = f"is from round {header.round}"
            traits["parent"] = f"started from the model {(header.parent or 'of zeros')[:8]}"
            traits["features"] = f"has {header.frequencies} random features"
        for name, spec in self.file.specs.items():
            is_per_class = header and name in _PER_CLASS
            shape = ("classes", *spec.shape[1:]) if is_per_class else spec.shape
            numbers = "floats" if spec.is_float else "integers"
            if not (header and name == "prototypes"):
                traits[f'"{name}"'] = f'has "{name}" as [{", ".join(map(str, shape))}] {numbers}'
        return traits


def find_problems(sites: Sequence[Site]) -> list[str]:
    """Say for each file why it cannot join most of the others, or nothing."""
    signatures = [frozenset(site.traits.items()) for site in sites]
    usual = sites[signatures.index(Counter(signatures).most_common(1)[0][0])] if sites else None
    return [_copy(site, sites[:n]) or _misfit(site, usual or site) for n, site in enumerate(sites)]


def join_classes(sites: Sequence[Site]) -> tuple[Header, list[NDArray[np.intp]]]:
    """Return the header of LandSift's own files taken together, and each one's rows in it."""
    headers = [site.header for site in sites if site.header]
    names, numbers = merge_names(name for header in headers for name in header.classes)
    counts = np.bincount(numbers, [count for header in headers for count in header.counts])
    scales = sorted((h.scale for h in headers if h.scale), key=lambda s: (s.metres or 0, s.pixels))
    joined = replace(
        headers[0],
        kind="classifier" if headers[0].kind == "statistics" else headers[0].kind,
        classes=tuple(names),
        counts=tuple(counts.astype(int).tolist()),
        scale=scales[len(scales) // 2] if scales else None,
    )
    ends = np.cumsum([len(header.classes) for header in headers])
    return joined, np.split(np.array(numbers), ends[:-1])


def spread_rows(values: NDArray[Any], rows: NDArray[np.intp], count: int) -> NDArray[Any]:
    spread = np.zeros((count, *values.shape[1:]), values.dtype)
    spread[rows] = values
    return spread


def with_rows(file: TensorFile, rows: NDArray[np.intp], count: int) -> TensorFile:
    """Return a classifier with all `count` classes. Those it lacks are zero, as they started."""
    moved = {name: spec for name, spec in file.specs.items() if name in _PER_CLASS}
    specs = file.specs | {
        n: Spec(spec.dtype, (count, *spec.shape[1:])) for n, spec in moved.items()
    }
    specs.pop("prototypes", None)

    @lru_cache(maxsize=1)
    def spread(name: str) -> NDArray[Any]:
        values = file.read(name, 0, moved[name].size).reshape(moved[name].shape)
        return spread_rows(values, rows, count).ravel()

    def read(name: str, start: int, stop: int) -> NDArray[Any]:
        return spread(name)[start:stop] if name in moved else file.read(name, start, stop)

    return replace(file, specs=specs, read=read)


def _copy(site: Site, earlier: Sequence[Site]) -> str:
    for other in earlier:
        if site.digest == other.digest and filecmp.cmp(site.file.path, other.file.path, False):
            return f'"{site.file.path}" is the same file as "{other.file.path}"; give it once.'
    return ""


def _misfit(site: Site, usual: Site) -> str:
    for key in {**usual.traits, **site.traits}:
        own, wanted = (s.traits.get(key, f"lacks {key}") for s in (site, usual))
        if own != wanted:
            return (
                f'"{site.file.path}" {own}, but "{usual.name}" {wanted}; '
                "leave it out, or have it made as the others were."
            )
    return ""

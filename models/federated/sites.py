"""The sites' files: what each holds, and whether they belong together."""

from __future__ import annotations

import filecmp
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...imagery.fingerprint import sampled_digest
from ...options.results import SiteFile
from ..model_file import KINDS, Header, damaged, parse_header
from ..scenes.class_sums import START
from .privacy import explain
from .tensor_files import TensorFile

OPTIONAL = ("means", "centroids", "prototypes")
"""What only serves to tell unknown tiles. Some of the classifiers to average may lack it."""
_SUMS = ("sums", "sizes", "noise")
PER_CLASS = ("weight", "bias", *OPTIONAL, *_SUMS, *(START + name for name in _SUMS))
POOLED = ("statistics", "sums")
# Only a first test for copies: files that pass it are compared whole.
_DIGEST_BYTES = 2**18


@dataclass(frozen=True)
class Site:
    """`header` is None for other people's weights."""

    file: TensorFile
    header: Header | None

    @classmethod
    def of(cls, file: TensorFile) -> Site:
        header = parse_header(file.path, file.metadata)
        for name, spec in file.specs.items():
            if header and name in PER_CLASS and spec.shape[:1] != (len(header.classes),):
                raise damaged(file.path, f'"{name}" does not fit its classes')
        return cls(file, header)

    @property
    def name(self) -> str:
        return self.file.path.name

    @property
    def kind(self) -> str:
        return KINDS[self.header.kind] if self.header else "weights from another program"

    @property
    def is_pooled(self) -> bool:
        return self.header is not None and self.header.kind in POOLED

    @property
    def examples(self) -> float | None:
        if self.header:
            return sum(self.header.counts) or None
        stated = self.file.metadata.get("num_examples", "")
        return (int(stated) or None) if stated.isdecimal() and len(stated) < 16 else None

    def summary(self, problem: str = "") -> SiteFile:
        path, header = str(self.file.path), self.header
        if not header:
            return SiteFile(path, self.kind, {}, self.examples, problem)
        kind = f"{self.kind}, round {header.round}" if header.round else self.kind
        epsilon = header.privacy.epsilon if header.privacy else None
        kind += f" (private, epsilon {epsilon:g})" if epsilon else " (not private)"
        classes = dict.fromkeys(header.classes, 0)
        for name, count in zip(header.classes, header.counts, strict=True):
            classes[name] += count  # A merge can give two of them one name.
        meaning = explain(header.kind, header.privacy)
        return SiteFile(path, kind, classes, self.examples, problem, epsilon, meaning)

    @cached_property
    def digest(self) -> str:
        return sampled_digest(self.file.path, _DIGEST_BYTES)

    @cached_property
    def origin(self) -> dict[str, str]:
        """What must be the same at every site, in words, most telling first."""
        # Class sums are statistics too, and pool with the exact ones.
        traits = {"kind": f"holds {'statistics' if self.is_pooled else self.kind}"}
        if header := self.header:
            encoder = header.encoder
            version = f"{encoder.architecture}, {encoder.revision[:8]}, {encoder.preprocessing}"
            traits["encoder"] = f"uses the encoder {version}"
            traits["round"] = f"is from round {header.round}"
            traits["parent"] = f"started from the model {(header.parent or 'of zeros')[:8]}"
        return traits

    @cached_property
    def layout(self) -> dict[str, str]:
        """What must also be the same among files of one kind."""
        header = self.header
        traits = {"features": f"has {header.frequencies} random features"} if header else {}
        for name, spec in self.file.specs.items():
            shape = ("classes", *spec.shape[1:]) if header and name in PER_CLASS else spec.shape
            numbers = "floats" if spec.is_float else "integers"
            if not (header and header.kind == "classifier" and name in OPTIONAL):
                traits[f'"{name}"'] = f'has "{name}" as [{", ".join(map(str, shape))}] {numbers}'
        return traits


def find_problems(sites: Sequence[Site]) -> list[str]:
    """Say for each file why it cannot join most of the others, or nothing."""
    origins = _misfits(sites, lambda site: site.origin)
    problems = [_copy(site, sites[:n]) or origins[n] for n, site in enumerate(sites)]
    for kind in {site.kind for site in sites}:
        numbers = [n for n, site in enumerate(sites) if site.kind == kind and not origins[n]]
        layouts = _misfits([sites[n] for n in numbers], lambda site: site.layout)
        for number, problem in zip(numbers, layouts, strict=True):
            problems[number] = problems[number] or problem
    return problems


def spread_rows(
    values: NDArray[Any], rows: NDArray[np.intp], count: int, weights: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Put `values` into `rows` of `count`, with zeros elsewhere. Those in one row are averaged."""
    members = (np.arange(count)[:, None] == rows) * (1.0 if weights is None else weights)
    members /= members.sum(axis=1, keepdims=True).clip(1e-30)
    return np.asarray(np.tensordot(members, values.astype(float), 1), values.dtype)


def _copy(site: Site, earlier: Sequence[Site]) -> str:
    for other in earlier:
        if site.digest == other.digest and filecmp.cmp(site.file.path, other.file.path, False):
            return f'"{site.file.path}" is the same file as "{other.file.path}"; give it once.'
    return ""


def _misfits(sites: Sequence[Site], traits: Callable[[Site], dict[str, str]]) -> list[str]:
    if not sites:
        return []
    signatures = [frozenset(traits(site).items()) for site in sites]
    usual = sites[signatures.index(Counter(signatures).most_common(1)[0][0])]

    def misfit(site: Site) -> str:
        for key in {**traits(usual), **traits(site)}:
            own, wanted = (traits(each).get(key, f"lacks {key}") for each in (site, usual))
            if own != wanted:
                return (
                    f'"{site.file.path}" {own}, but "{usual.name}" {wanted}; '
                    "leave it out, or have it made as the others were."
                )
        return ""

    return list(map(misfit, sites))

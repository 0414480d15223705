"""Sentences that describe classes, found by whatever name users give them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...errors import LandSiftError
from ...options.scenes import NORMAL
from ...options.spreadsheets import read_table

CATALOGUE = Path(__file__).with_name("data") / "descriptions.csv"
ANOMALY, ORDINARY, CLOUD = KINDS = ("anomaly", "ordinary", "cloud")
TEMPLATES = ("A satellite image of {}.", "An aerial view of {}.", "{}, seen from above.")

_COLUMNS = {
    "class": ("class", "name", "class name", "label"),
    "description": ("description", "descriptions", "sentence", "text"),
    "kind": ("kind",),
    "other names": ("other names", "synonyms"),
}
# A bound on the time that one class's text takes to encode.
_MAX_SENTENCES = 50
# difflib's ratio for one wrong letter in eight.
_TYPO = 0.87
_PLACEHOLDER = re.compile(
    r"(class|type|label|category|group|cluster|code|id|cls|cat)?[a-z]?\d*[a-z]?"
)
_NEGATION = re.compile(r"(?:un|non|not|no)(.+)")
_NEGATIONS = {"no", "not", "non", "without", "free"}


@dataclass(frozen=True)
class Description:
    """`kind` is one of `KINDS`. Without `is_written`, the sentences are templates, or none."""

    name: str
    kind: str
    sentences: tuple[str, ...]
    other_names: tuple[str, ...] = ()
    is_written: bool = True


class Catalogue:
    """The shipped descriptions, with those of a user's table in place of them."""

    def __init__(self, path: str | None = None) -> None:
        self._by_key = {
            _key(name): entry for entry in _shipped() for name in (entry.name, *entry.other_names)
        }
        for entry in _read(Path(path)) if path else ():
            entry = replace(entry, kind=entry.kind or self.describe(entry.name).kind)
            replaced = {
                key: entry
                for key, old in self._by_key.items()
                if _key(old.name) == _key(entry.name)
            }
            self._by_key |= replaced | {_key(n): entry for n in (entry.name, *entry.other_names)}
        self.entries = list(dict.fromkeys(self._by_key.values()))

    def describe(self, name: str) -> Description:
        key = _key(name)
        if key in self._by_key:
            return self._by_key[key]
        spelt, negated = _words(name), _NEGATION.fullmatch(key)
        if negated and self._is_anomaly(negated[1]):
            return self._by_key[NORMAL]
        # To CLIP, "not residential" means residential.
        if (negated and negated[1] in self._by_key) or _NEGATIONS & set(spelt):
            return Description(name, ORDINARY, (), is_written=False)
        if len(spelt) < 3:  # Of longer names, a near match would lose a word that matters.
            for near in difflib.get_close_matches(key, self._by_key, 1, cutoff=_TYPO):
                return self._by_key[near]
        # A "severe flood" and a "flooded road" are disasters, and a "fire station" is not.
        telling = (word for word in spelt if word == spelt[-1] or word.endswith(("ed", "nt")))
        kind = ANOMALY if any(map(self._is_anomaly, telling)) else ORDINARY
        # CLIP reads English only; to it, other scripts say as little as "class_a".
        if all(_PLACEHOLDER.fullmatch(word) or not word.isascii() for word in spelt):
            return Description(name, kind, (), is_written=False)
        sentences = tuple(template.format(" ".join(spelt)) for template in TEMPLATES)
        return Description(name, kind, sentences, is_written=False)

    def are_similar(self, first: str, second: str) -> bool:
        """Tell whether two names may mean one class: synonyms, a typo, or one within the other."""
        one, other = ({singular(word) for word in _words(name)} for name in (first, second))
        keys = sorted(map(_key, (first, second)), key=len)
        negated = _NEGATION.fullmatch(keys[1])
        if (negated and negated[1] == keys[0]) or any(map(str.isdigit, "".join(one ^ other))):
            return False
        if (entry := self._by_key.get(keys[0])) and entry is self._by_key.get(keys[1]):
            return True
        if _NEGATIONS & (one ^ other) or any(len(word) == 1 for word in one ^ other):
            return False
        is_typo = difflib.SequenceMatcher(None, keys[0], keys[1]).ratio() >= _TYPO
        return is_typo or (bool(one and other) and (one <= other or other <= one))

    def _is_anomaly(self, name: str) -> bool:
        return _key(name) in self._by_key and self._by_key[_key(name)].kind == ANOMALY


def singular(joined: str) -> str:
    """Drop a plural s from a name without spaces. Words as short as "gas" keep theirs."""
    return joined.removesuffix("s") if len(joined) > 3 else joined


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def _key(name: str) -> str:
    return singular("".join(_words(name))) or name


@cache
def _shipped() -> list[Description]:
    return _read(CATALOGUE)


def _read(path: Path) -> list[Description]:
    entries: dict[str, Description] = {}
    name = ""
    for line, row in read_table(path, _COLUMNS, ("class", "description"), prose="description"):
        where, kind = f'Line {line} of "{path}"', row["kind"].lower()
        name = row["class"].removeprefix("'") or name  # Merged cells leave later rows blank.
        if not name:
            raise LandSiftError(f"{where} has no class; name it in the column class.")
        if kind and kind not in KINDS:
            raise LandSiftError(
                f'{where} has the kind "{row["kind"]}"; write {", ".join(KINDS)} or nothing, '
                "and put a description that holds commas in quotes."
            )
        old = entries.get(_key(name), Description(name, "", ()))
        others = (other.strip() for other in row["other names"].split("/"))
        entries[_key(name)] = Description(
            old.name,
            kind or old.kind,
            tuple(dict.fromkeys(filter(None, (*old.sentences, row["description"])))),
            (*old.other_names, *filter(None, others)),
        )
    for entry in entries.values():
        if not 0 < len(entry.sentences) <= _MAX_SENTENCES:
            raise LandSiftError(
                f'"{path}" has {len(entry.sentences)} descriptions of "{entry.name}"; '
                f"give from 1 to {_MAX_SENTENCES}."
            )
    if not entries:
        raise LandSiftError(f'"{path}" describes no class; add rows below its header.')
    return list(entries.values())

"""An index may come from a stranger, so the rasters that it names must not lead to the network.

The user allows one that does, such as a VRT of web addresses, by indexing it on this machine.
"""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from ...errors import LandSiftError
from ...imagery.datasets import container_of
from ...imagery.sources.containers import files_in, has_files, is_raster
from ...imagery.sources.products import images_of, is_metadata
from ...imagery.writing import write_atomically
from ...imagery.xml_tree import elements, vrt_members
from ..disk_cache import lasting_folder
from .manifest import Contents

# GDAL knows a description of a web service by its first kilobyte, whatever the file is called.
_HEAD_BYTES = 1024
_DESCRIPTION = re.compile(
    rb'\W{0,9}[<{]\s*[\w?!"-]{3}|[^\0]*<(VRT|GDAL|WM|WCS|Capab|Tile|Serv)', re.IGNORECASE
)
_NO_PLAIN_FILE = re.compile(r"[<\n\t]|://|^/vsi|^\w{2,}:|\.gti\.\w+$", re.IGNORECASE)
# A VRT of 200,000 members fits, and real ones nest two or three deep.
_MAX_VRT_BYTES, _MAX_DEPTH = 256 * 2**20, 8


class Untrusted(LandSiftError):
    """An index names something that the user has not allowed."""


def approve(paths: Iterable[str]) -> None:
    """Allow what these files, which the user has named, lead to."""
    for path in paths:
        if (names := _reached_from(path)) and not _approval(names).exists():
            write_atomically(_approval(names), b"")


def check_local(contents: Contents, index: Path) -> None:
    def check(names: list[str]) -> None:
        if names and names != [_share_of(str(index))] and not _approval(names).exists():
            raise Untrusted(
                f'The index "{index.name}" would read "{names[0][:120]}", which may reach the '
                "network; to allow that, give its imagery to Update index once."
            )

    for source in contents.sources:
        named = [contents.encoder.checkpoint or "", source.relative_path]
        for share in filter(None, map(_share_of, [*named, *(f.name for f in source.files)])):
            check([share])
        check(_reached_from(source.relocated(index).scene.path))


def _approval(names: list[str]) -> Path:
    return lasting_folder("allowed") / hashlib.sha256(repr(names).encode()).hexdigest()[:32]


def _share_of(path: str) -> str:
    """On Windows, merely looking for a file on a share sends the user's login there."""
    drive = os.path.splitdrive(path)[0].lower()
    return drive if len(drive) > 2 else ""


def _reached_from(path: str) -> list[str]:
    """Return the shares and addresses behind a raster, and whatever cannot be looked into."""
    return sorted(set(_follow(path, set(), 0)))


def _follow(name: str, seen: set[str], depth: int) -> Iterator[str]:
    if name in seen:
        return
    seen.add(name)
    path = container_of(name)
    if share := _share_of(path):
        yield share
    elif not _NO_PLAIN_FILE.search(path) and (rasters := _contents(name)) is not None:
        for member in rasters:
            yield from _follow(member, seen, depth + 1)
    elif _NO_PLAIN_FILE.search(path) or depth > _MAX_DEPTH or (text := _description(name)) is None:
        yield name
    elif text:
        if (members := _members(text)) is None:
            yield name
        for member in members or ():
            for either in (member, os.path.join(os.path.dirname(name), member)):
                yield from _follow(either, seen, depth + 1)


def _contents(name: str) -> list[str] | None:
    """Return the rasters that a product or an archive may lead to; None for any other file."""
    with suppress(LandSiftError):
        if has_files(name):
            return [*filter(is_raster, files_in(name))]
        if is_metadata(name) and os.path.isfile(name):
            return images_of(name)
    return None


def _members(text: str) -> set[str] | None:
    """Return None for any text but a VRT."""
    with suppress(ValueError):
        if (found := elements(text))[0].tag == "VRTDataset":
            return {member or "<a source that cannot be read>" for member in vrt_members(found)}
    return None


def _description(name: str) -> str | None:
    """Return the text of a file that describes a raster; nothing for others; None if unknown."""
    with ExitStack() as closer:
        try:
            file = _open(name, closer)
            head = file.read(_HEAD_BYTES) if file else b""
            if not file or not _DESCRIPTION.match(head):
                return ""
            return (head + file.read(_MAX_VRT_BYTES)).decode(errors="replace")
        except (OSError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None


def _open(name: str, closer: ExitStack) -> IO[bytes] | None:
    if not os.path.isfile(path := container_of(name)):
        return None
    if not name.startswith("/vsi"):
        return closer.enter_context(open(path, "rb"))
    archive = closer.enter_context(zipfile.ZipFile(path))
    member = posixpath.normpath(name.partition(path)[2].replace("\\", "/")).lstrip("/")
    return closer.enter_context(archive.open(member))

"""An index may come from a stranger, so the rasters that it names must not lead to the network.

The user allows one that does, such as a VRT of web addresses, by indexing it on this machine.
"""

from __future__ import annotations

import html
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.files import container_of
from ..cache import cache_folder
from .manifest import Contents

# GDAL knows a description of a web service by its first kilobyte, whatever the file is called.
_HEAD_BYTES = 1024
_DESCRIPTION = re.compile(
    rb"\W{0,9}[<{]\s*[\w?\"]{3}|[^\0]*<(VRT|GDAL|WM|WCS|Capab|Tile|Serv)", re.IGNORECASE
)
_MEMBER = re.compile(
    r"source(?:filename|dataset)\b([^>]*)>([^<]*)<|source(?:filename|dataset)", re.IGNORECASE
)
_NO_PLAIN_FILE = re.compile(r"<|://|^/vsi|^\w{2,}:")
_MAX_VRT_BYTES, _MAX_DEPTH = 256 * 2**20, 8


def approve(contents: Contents, index: Path) -> None:
    for names in _remote_names(contents, index):
        _approval(names).touch()


def check_local(contents: Contents, index: Path) -> None:
    for names in _remote_names(contents, index):
        if not _approval(names).exists():
            raise LandSiftError(
                f'The index "{index.name}" would read "{names[0][:120]}", which may reach the '
                "network; to allow that, run Build index on that imagery once, which encodes "
                "nothing again."
            )


def _approval(names: list[str]) -> Path:
    return cache_folder("allowed", names) / "allowed"


def _remote_names(contents: Contents, index: Path) -> Iterator[list[str]]:
    """Yield them raster by raster, and touch none before the earlier ones have been allowed."""
    for source in contents.sources:
        named = [contents.encoder.checkpoint or "", source.relative_path]
        named += [file.name for file in source.files]
        if shared := [name for name in named if _is_on_a_share(name, index)]:
            yield shared
        if reached := list(_reached_from(source.relocated(index).scene.path, index, set(), 0)):
            yield reached


def _is_on_a_share(path: str, index: Path) -> bool:
    """On Windows, merely looking for a file on a share sends the user's login there."""
    drive = os.path.splitdrive(path)[0].lower()
    return len(drive) > 2 and drive != os.path.splitdrive(index)[0].lower()


def _reached_from(name: str, index: Path, seen: set[str], depth: int) -> Iterator[str]:
    path = container_of(name)
    if path in seen:
        return
    seen.add(path)
    if _is_on_a_share(path, index) or _NO_PLAIN_FILE.search(path) or depth > _MAX_DEPTH:
        yield name
    elif os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            if not _DESCRIPTION.match(head := file.read(_HEAD_BYTES)):
                return
            text = (head + file.read(_MAX_VRT_BYTES)).decode(errors="replace")
        if not re.match(r"\W*(<\?xml[^>]*>\s*)?<VRTDataset", text):
            yield name
        for attributes, member in _MEMBER.findall(re.sub(r"</[^>]*>", "<", text)):
            is_relative = re.search(r'relativeToVRT="1"', attributes, re.IGNORECASE)
            wanted = html.unescape(member).strip() or "<a source that cannot be read>"
            found = os.path.join(os.path.dirname(path), wanted) if is_relative else wanted
            yield from _reached_from(found, index, seen, depth + 1)

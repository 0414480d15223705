"""Fetch uv, the installer of Python and its packages, as a wheel from the package index."""

from __future__ import annotations

import base64
import hashlib
import html
import http.client
import io
import platform
import re
import sys
import urllib.request
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from ..errors import LandSiftError

VERSION = "0.13.17"
_INDEX = "https://pypi.org/simple"
_SYSTEMS = {"win32": "win", "darwin": "macosx", "linux": "manylinux"}
# Of silence on the socket, not for the download. It equals QGIS's default network timeout.
_TIMEOUT_SECONDS = 60
# Read between two checks for a cancel, so few enough for a slow line.
_READ_BYTES = 2**16


def wheel_pattern(system: str, machine: str) -> str:
    is_arm = machine.lower() in ("arm64", "aarch64")
    processor = "(arm64|aarch64)" if is_arm else "(x86_64|amd64)"
    tag = f"{_SYSTEMS.get(system, system)}[^/]*_{processor}"
    return rf"uv-{re.escape(VERSION)}-py3-none-{tag}\b[^/]*whl$"


def fetch_uv(folder: Path, variables: Mapping[str, str], check: Callable[[], None]) -> Path:
    """Return the program, downloading it unless it is there. `check` may raise to cancel."""
    program = folder / f"uv-{VERSION}{'.exe' if sys.platform == 'win32' else ''}"
    if program.exists():
        return program
    page = f"{variables.get('UV_DEFAULT_INDEX', _INDEX).rstrip('/')}/uv/"
    links = re.findall(r'href="([^"]+)"', _download(page, variables, check).decode())
    pattern = wheel_pattern(sys.platform, platform.machine())
    found = (urldefrag(urljoin(page, html.unescape(link))) for link in links)
    address, digest = next((link for link in found if re.search(pattern, link.url)), ("", ""))
    if not address:
        raise LandSiftError(
            f"The package index has no uv {VERSION} for this machine; choose a Python of your own."
        )
    content = _download(address, variables, check)
    if digest != f"sha256={hashlib.sha256(content).hexdigest()}":
        raise LandSiftError("The download of the installer is damaged; set up again.")
    with zipfile.ZipFile(io.BytesIO(content)) as wheel:
        member = next(name for name in wheel.namelist() if re.search(r"/uv(\.exe)?$", name))
        (unfinished := folder / "uv.part").write_bytes(wheel.read(member))
    unfinished.chmod(0o700)
    return unfinished.replace(program)


def _download(address: str, variables: Mapping[str, str], check: Callable[[], None]) -> bytes:
    """Return the content at `address`. Certificates are checked against the system's."""
    names = {"http": "HTTP_PROXY", "https": "HTTPS_PROXY"}
    proxies = {scheme: variables[name] for scheme, name in names.items() if name in variables}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies or None))
    content, parts = io.BytesIO(), urlsplit(address)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())  # noqa: S310
    if login:
        secret = base64.b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")
    try:
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            while piece := response.read(_READ_BYTES):
                check()
                content.write(piece)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise LandSiftError(
            f"{parts.hostname} cannot be reached ({getattr(error, 'reason', error)}); "
            "check the network, and the proxy under Options > Network."
        ) from None
    return content.getvalue()

"""The development environment and the private QGIS profile of this checkout."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import CACHE, ROOT, conda, screen

# The plugin on, and QGIS's own calls to the internet off.
_SETTINGS = r"""
[PythonPlugins]
landsift=true
[fonts]
downloadMissingFonts=false
[qgis]
checkVersion=false
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
"""


@dataclass(frozen=True)
class Environment:
    variables: dict[str, str]

    @classmethod
    def prepare(cls) -> Environment:
        prefix = installed_prefix((ROOT / "environment.yml").read_text(encoding="utf-8"))
        settings = CACHE / f"qgis-{_short_hash(str(ROOT))}"
        plugins = enable_plugin(settings / "profiles" / "default")
        variables = activated(prefix)
        search_path = [str(plugins), *filter(None, variables["PYTHONPATH"].split(os.pathsep))]
        variables.update(
            LANDSIFT_PYTHON=str(conda.python_in(prefix)),
            PROJ_NETWORK="OFF",  # conda turns it on; results would then depend on the network.
            PYTHONNOUSERSITE="1",
            PYTHONPATH=os.pathsep.join(search_path),
            QGIS_CUSTOM_CONFIG_PATH=str(settings),
        )
        if not screen.is_present():
            variables.setdefault("QT_QPA_PLATFORM", "offscreen")
        return cls(variables)

    def run(self, command: list[str], cwd: Path | None = None, **overrides: str) -> int:
        program = shutil.which(command[0], path=self.variables["PATH"])
        if program is None:
            sys.exit(f"There is no command {command[0]} in the environment.")
        return subprocess.call([program, *command[1:]], cwd=cwd, env=self.variables | overrides)


def installed_prefix(specification: str) -> Path:
    prefix = CACHE / f"env-{_short_hash(specification)}"
    finished = prefix / ".finished"
    if not finished.exists():
        print(f"Installing QGIS and the libraries in {prefix} (once, 5 GB)", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        conda.install(specification, prefix)
        finished.touch()
    return prefix


def enable_plugin(profile: Path) -> Path:
    """Link the checkout into the profile as `landsift`, and return the folder that holds it."""
    link = profile / "python" / "plugins" / "landsift"
    if not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        if sys.platform == "win32":  # A junction needs no administrator; a symlink does.
            subprocess.run(["cmd", "/c", "mklink", "/J", link, ROOT], check=True, stdout=sys.stderr)
        else:
            link.symlink_to(ROOT)
        # QGIS names this folder differently on macOS.
        for organisation in ("QGIS", "qgis.org"):
            (profile / organisation).mkdir(exist_ok=True)
            (profile / organisation / "QGIS3.ini").write_text(_SETTINGS)
    return link.parent


def activated(prefix: Path) -> dict[str, str]:
    """Return the variables as the packages' activation scripts leave them."""
    python = conda.python_in(prefix)
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    if sys.platform == "win32":
        folders = [prefix, prefix / "Library" / "bin", prefix / "Scripts"]
        scripts = sorted(prefix.glob("etc/conda/activate.d/*.bat"))
        calls = [word for script in scripts for word in ("call", str(script), "&")]
        command = ["cmd", "/c", *calls, str(python), "-c", dump]
    else:
        folders = [prefix / "bin"]
        script = 'for s in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$s"; done; exec "$@"'
        command = ["bash", "-c", script, "activate", str(python), "-c", dump]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    start = {**os.environ, "CONDA_PREFIX": str(prefix), "PATH": path}
    output = subprocess.check_output(command, env=start, stdin=subprocess.DEVNULL)
    return dict(json.loads(output.splitlines()[-1]))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]

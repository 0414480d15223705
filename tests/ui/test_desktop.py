import os
import subprocess
from pathlib import Path

from landsift.tests.helpers import aerial, meadow, write_raster


def test_an_analysts_session_in_the_real_desktop(own_site, plugins_folder):
    write_raster(own_site / "small.tif", meadow()[:, :128, :128])
    write_raster(own_site / "large.tif", aerial())
    script = Path(__file__).with_name("desktop_session.py")
    finished = subprocess.run(
        ["qgis", "--nologo", "--noversioncheck", "--code", script],
        env=os.environ | {"LANDSIFT_SITE": str(own_site)},
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    outcome = (own_site / "outcome.txt").read_text(encoding="utf-8")
    assert outcome == "ok", outcome

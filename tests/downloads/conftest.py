"""Inputs as providers hand them out, made from the synthetic landscape."""

import numpy as np
import pytest
from qgis import processing
from qgis.core import QgsProcessingFeedback

from landsift import api
from landsift.tests.landscape import read


class Log(QgsProcessingFeedback):
    text = ""

    def setProgressText(self, text):
        self.text += f"{text}\n"

    pushInfo = pushWarning = setProgressText


@pytest.fixture
def run(plugin, qgis_new_project):
    """Run a tool. Its outputs also hold its `log`."""

    def run(tool, **values):
        plain = {n: str(v) if hasattr(v, "suffix") else v for n, v in values.items()}
        return processing.run(f"landsift:{tool}", plain, feedback=(log := Log())) | {
            "log": log.text
        }

    return run


@pytest.fixture
def prepare(tmp_path):
    """Return a prepared image's (bands, rows, columns), and the log."""

    def prepare(*paths, mask=None, convention="", roles=()):
        files, notes = tuple(api.RasterInput(str(path)) for path in paths), []
        masking = mask and api.RasterInput(str(mask), convention=convention)
        output = tmp_path / "out" / "prepared.tif"
        image = api.ImageInput(files, roles, masking)
        api.prepare_image(image, output, lambda _, note="": notes.append(note))
        return np.array(read(output), ndmin=3), "\n".join(notes)

    return prepare

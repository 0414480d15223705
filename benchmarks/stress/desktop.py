"""Runs inside the QGIS desktop: prints a case's seconds, and the longest stall of the event loop.

The inputs are layers of the project beforehand. Loading and drawing the results counts.
"""

import json
import os
import sys
import time
import traceback
from itertools import pairwise
from pathlib import Path

import qgis.utils
from processing.gui.Postprocessing import handleAlgorithmResults
from processing.tools.dataobjects import createContext
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsSettings,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer

from landsift.benchmarks.stress import docks
from landsift.benchmarks.stress.cases import DOCKS, START

_HUNG_AFTER_SECONDS = 300
iface, project = qgis.utils.iface, QgsProject.instance()


def wait(condition):
    """Return the longest gap between the ticks of a 2 ms timer."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=2), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if dialog := QgsApplication.activeModalWidget():  # The loop could not end behind it.
            end(f'QGIS asks a question: "{dialog.windowTitle()}"')
        elif condition() and not iface.mapCanvas().isDrawing():
            loop.exit(0)
        elif ticks[-1] - ticks[0] > _HUNG_AFTER_SECONDS:
            loop.exit(1)

    timer.timeout.connect(tick)
    timer.start()
    if loop.exec():
        raise TimeoutError("The map is still being drawn." if condition() else "No end came.")
    return max(later - earlier for earlier, later in pairwise(ticks))


def pause():
    end = time.perf_counter() + 0.5
    return wait(lambda: time.perf_counter() > end)


def tool(name, values):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"landsift:{name}")
    for key, value in values.items():
        kind = algorithm.parameterDefinition(key).type()
        if kind in ("sink", "rasterDestination"):
            values[key] = QgsProcessingOutputLayerDefinition(value, project)
        elif kind in ("raster", "source", "layer"):
            values[key] = docks.layer(Path(value)).id()
    feedback, ended = QgsProcessingFeedback(), []
    context = createContext(feedback)

    def finish(succeeded, results):
        ended.append(succeeded)
        handleAlgorithmResults(algorithm, context, feedback, results)

    def start():
        task = QgsProcessingAlgRunnerTask(algorithm, values, context, feedback)
        task.executed.connect(finish)
        QgsApplication.taskManager().addTask(task)

    yield start, lambda: ended
    if not ended[0]:
        raise RuntimeError(feedback.textLog())


def end(report):
    os.write(1, f"{report}\n".encode())
    qgis.utils.plugins["landsift"].engine.close()
    os._exit(0)


def main():
    sys.excepthook = lambda *error: end("".join(traceback.format_exception(*error)))
    # The map in degrees has another datum than its images.
    QgsSettings().setValue("app/projections/promptWhenMultipleTransformsExist", False)
    name, values = json.loads(os.environ["LANDSIFT_CASE"])
    if name == START:
        end(f"measured {qgis.utils.plugin_times['landsift'].rstrip('s'):.4} -")
    dock = getattr(docks, DOCKS[name]) if name in DOCKS else None
    seconds = stall = 0
    for act, is_done in dock(Path(values["folder"])) if dock else tool(name, values):
        pause()
        start = time.perf_counter()
        QTimer.singleShot(0, act)
        stall = max(stall, wait(is_done))
        seconds += time.perf_counter() - start
        stall = max(stall, pause())
    end(f"measured {seconds:.1f} {1000 * stall:.0f}")


QTimer.singleShot(0, main)

"""A script for `qgis_process run`, which runs the tools that `test_values.py` sends."""

import os
from multiprocessing.connection import Connection

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)


def failure_of(name, values, check_only):
    """Check the values and run the tool, as `qgis_process` does. Return its error, or ""."""
    tool = QgsApplication.processingRegistry().createAlgorithmById(f"landsift:{name}")
    context = QgsProcessingContext()
    accepted, refusal = tool.checkParameterValues(values, context)
    if check_only or not accepted:
        return refusal
    try:
        _, succeeded = tool.run(values, context, QgsProcessingFeedback(), {}, False)
    except QgsProcessingException as error:
        return str(error)
    return "" if succeeded else "It failed without a message."


class Serve(QgsProcessingAlgorithm):
    def name(self):
        return "serve"

    def displayName(self):
        return "Serve"

    def createInstance(self):
        return Serve()

    def initAlgorithm(self, configuration=None):
        pass

    def processAlgorithm(self, parameters, context, feedback):
        with Connection(int(os.environ["LANDSIFT_TEST_PIPE"])) as pipe:
            while request := pipe.recv():
                pipe.send(failure_of(*request))
        return {}

"""What every tool and workflow does before its own work: pass the guard of outputs."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)

from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.destinations import Location
from .destinations import output_locations, reload_layers
from .input_files import input_locations

Parameters = dict[str, Any]

_failures: list[QgsProcessingException] = []


def forget_failures() -> None:
    """QGIS never frees a tool's exception, whose frames would keep the inputs open past its end."""
    while _failures:
        _failures.pop().__traceback__ = None


class Guarded:
    """Mixed into a Processing algorithm, it runs `work` only if no output would destroy an input.

    Any `LandSiftError` ends the algorithm with its one sentence.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self._engine, self._refusal = engine, ""
        self._outputs: list[Location] = []

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Runs on the main thread, which layers belong to."""

    def work(self) -> Parameters:
        raise NotImplementedError

    def prepareAlgorithm(
        self: QgsProcessingAlgorithm,
        parameters: Parameters,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> bool:
        forget_failures()
        try:
            self._outputs = output_locations(self, parameters, context)
            self._inputs = input_locations(self, parameters, context) if self._outputs else []
            self.read_layers(parameters, context)
        except LandSiftError as error:
            self._refusal = str(error)  # Raised here, its message would not reach a calling script.
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        self.values, self.context = parameters, context
        self.feedback = feedback or QgsProcessingFeedback()
        self.jobs = self._engine.jobs(self.report, self.feedback.isCanceled)
        try:
            if self._refusal:
                raise LandSiftError(self._refusal)
            if self._outputs:
                self.jobs.check_outputs(self._outputs, self._inputs)
            return self.work()
        except LandSiftError as error:
            message = str(error)
        _failures.append(failure := QgsProcessingException(message))
        raise failure

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        if project := context.project():
            reload_layers(project, self._outputs)
        return {}

    def report(self, fraction: float, note: str = "") -> None:
        self.feedback.setProgress(100 * fraction)
        if note:
            self.feedback.setProgressText(note)

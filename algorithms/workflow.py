"""The models that come with LandSift."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm

from ..engine.client import Engine
from .guarded import Guarded, Parameters

WORKFLOWS = sorted(Path(__file__).with_name("workflows").glob("*.model3"))


class Workflow(Guarded, QgsProcessingModelAlgorithm):
    """Each step knows only its own inputs, so the last could overwrite those of the first."""

    def __init__(self, engine: Engine, path: Path) -> None:
        super().__init__(engine)
        self._path = path
        self.fromFile(str(path))

    def createInstance(self) -> Workflow:
        return Workflow(self._engine, self._path)

    def work(self) -> Parameters:
        run = QgsProcessingModelAlgorithm.processAlgorithm
        return dict(run(self, self.values, self.context, self.feedback))


def editable_model(path: Path) -> QgsProcessingModelAlgorithm:
    model = QgsProcessingModelAlgorithm()
    model.fromFile(str(path))
    return model

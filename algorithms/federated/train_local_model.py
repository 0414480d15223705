"""The `trainlocalmodel` tool."""

from __future__ import annotations

from pathlib import Path

from ...options.federated import MIN_EXAMPLES, TRAININGS, LocalOptions
from ..base import number_parameter
from ..guarded import Parameters
from ..host import tr
from ..scene_tool import model_filter
from .base import FederatedTool


class TrainLocalModel(FederatedTool):
    def name(self) -> str:
        return "trainlocalmodel"

    def displayName(self) -> str:
        return tr("Train local model")

    def shortHelpString(self) -> str:
        return tr(
            "Turns this site's examples into one file to send to whoever runs Aggregate models. "
            "By default one exchange is enough, and sites may hold different classes.\n"
            "The file holds no pixels, coordinates or paths. It does tell the class names, the "
            "number of examples and their average look, and someone who has one of your images "
            "can test whether it was used.\n"
            "Give a global model only to refine it in further rounds."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_input(tr("Image that the points or polygons are on"))
        self.add_examples()
        self.add_file("GLOBAL_MODEL", tr("Global model of the last round"), model_filter())
        hint = tr("auto is statistics, or head with a global model. network is for a GPU.")
        self.add_choice("TRAINING", tr("What to train"), TRAININGS, advanced=True, hint=hint)
        self.add_gradient_options()
        label = tr("Least examples of a class")
        self.add(
            number_parameter("MIN_EXAMPLES", label, MIN_EXAMPLES, LocalOptions.min_examples),
            tr("The statistics of fewer than five examples give the examples away."),
            advanced=True,
        )
        self.add_example_options()
        self.add_file_output("OUTPUT", tr("Site file"), model_filter(), wanted=True, optional=False)

    def compute(self) -> Parameters:
        options = LocalOptions(
            self.choice("TRAINING"),
            self.integer("EPOCHS"),
            self.number("PROXIMAL"),
            self.integer("MIN_EXAMPLES"),
            self.encoder(),
        )
        site = self.jobs.train_local_model(
            examples=self.examples(),
            output=self.required_file("OUTPUT"),
            scene=self.scene_if_any(),
            global_model=Path(start) if (start := self.path("GLOBAL_MODEL")) else None,
            options=options,
        )
        for name, count in site.classes.items():
            self.feedback.pushInfo(tr("{}: {:,} examples").format(name, count))
        return {}

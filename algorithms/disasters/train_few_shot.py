"""The `trainfewshot` tool."""

from __future__ import annotations

from qgis.core import QgsProcessingOutputNumber

from ...options import fewshot
from ...options.fewshot import EpisodeOptions
from ..base import number_parameter
from ..guarded import Parameters
from ..host import tr
from ..scene_tool import model_filter
from .base import DisasterTool

_COUNTS = ("EPISODES", "WAYS", "SHOTS", "TOKENS", "TEST_EPISODES")


class TrainFewShot(DisasterTool):
    def name(self) -> str:
        return "trainfewshot"

    def title(self) -> str:
        return tr("Train few-shot module")

    def shortHelpString(self) -> str:
        return tr(
            "Learns to suit descriptions to examples, from a labelled collection of four classes "
            "or more. Classify from a few examples can use the result, but does not need it.\n"
            "A third of the classes are held out. The report gives the accuracy on them with and "
            "without the module."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_examples()
        self.add_input(tr("Image that the points or polygons are on"))
        self.add_descriptions()
        for name, label, allowed in (
            ("EPISODES", tr("Training episodes"), fewshot.EPISODES),
            ("WAYS", tr("Classes per episode"), fewshot.WAYS),
            ("SHOTS", tr("Examples per class"), fewshot.SHOTS),
            ("TOKENS", tr("Soft prompt tokens"), fewshot.TOKENS),
            ("TEST_EPISODES", tr("Test episodes"), fewshot.EPISODES),
            ("ALPHA", tr("Weight of the words"), fewshot.ALPHA),
        ):
            default = getattr(EpisodeOptions, name.lower())
            parameter = number_parameter(name, label, allowed, default, integer=name in _COUNTS)
            self.add(parameter, advanced=name != "EPISODES")
        self.add_flag("UNFREEZE", tr("Train the image encoder too (for a GPU)"), False)
        self.add_example_options()
        self.add_file_output("OUTPUT", tr("Module"), model_filter(), wanted=True, optional=False)
        self.add_report()
        self.addOutput(QgsProcessingOutputNumber("ACCURACY", tr("Accuracy on held-out classes")))
        self.addOutput(QgsProcessingOutputNumber("MARGIN", tr("Half its 95 % interval")))

    def compute(self) -> Parameters:
        options = EpisodeOptions(
            alpha=self.number("ALPHA"),
            unfreeze=self.flag("UNFREEZE"),
            descriptions=self.path("DESCRIPTIONS"),
            encoder=self.encoder(),
            **{name.lower(): self.integer(name) for name in _COUNTS},
        )
        training = self.jobs.train_few_shot(
            examples=self.examples(),
            output=self.required_file("OUTPUT"),
            scene=self.scene_if_any(),
            options=options,
            report=self.file("REPORT"),
        )
        for score in training.scores:
            self.feedback.pushInfo(f"{score.method}: {score.accuracy:.1%} ± {score.margin:.1%}")
        if training.warning:
            self.feedback.pushWarning(training.warning)
        return {"ACCURACY": training.scores[-1].accuracy, "MARGIN": training.scores[-1].margin}

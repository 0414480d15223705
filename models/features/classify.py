"""Give each of a user's polygons or lines a class, a confidence and its change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from ...errors import LandSiftError
from ...options.features import ClassifiedFeatures, FeatureOptions
from ...options.inputs import LabelledRegions
from ...options.outlines import ExamplesElsewhere, OutlineScene
from ...options.provenance import examples_sentence
from ...progress import Progress, silent
from ..dense.dino import PATCH
from ..encoders.device import with_cpu_fallback
from ..guard import writes
from ..model_file import check_model_name
from ..outlines.fitting import all_labels, uses_encoder
from ..outlines.scene import Recipe, Scene
from ..outlines.segment import NO_PLACES, boundary_of
from ..words.catalogue import Catalogue
from .classes import feature_classes, usable_names
from .classifier import read_classifier, write_classifier
from .fitting import fit_classifier
from .marks import find_marks
from .outcome import Outcome
from .shapes import Features, Shapes
from .table import Table, tabulate

_DEFAULTS = FeatureOptions()
# In metres. Patches of 5 m told damage no better, at twice the cost.
_PATCH = 7
# In pixels. Below this the encoder sees only interpolation, and above it the pixels are wasted.
_MIN_PATCH, _MAX_PATCH = 10, 112


@writes("model")
@with_cpu_fallback
def classify_features(
    scene: OutlineScene,
    features: Features,
    examples: LabelledRegions = NO_PLACES,
    options: FeatureOptions = _DEFAULTS,
    model: Path | None = None,
    elsewhere: Sequence[ExamplesElsewhere] = (),
    skip_waiting: bool = False,
    progress: Progress = silent,
) -> ClassifiedFeatures:
    """Classify `features`. Those that `examples` mark keep that class, and teach the others.

    With an earlier image and no class, they are proposed as damaged or intact. With
    `skip_waiting`, a name that only a description could tell is left out until it has a mark.
    """
    check_model_name(model)
    labels = all_labels(examples, elsewhere)
    with Scene(scene, progress) as opened:
        job = _Job(scene, opened, features, options)
        if not options.saved_model:
            names = usable_names(opened, options.names, labels) if skip_waiting else options.names
            outcome = job.learn(examples, elsewhere, names)
        elif labels or options.names:
            raise LandSiftError("A saved model brings its classes; give it, or examples and names.")
        else:
            outcome = job.apply(Path(options.saved_model))
        if model:
            write_classifier(model, outcome.classifier)
        return outcome.result(opened, len(job.shapes.geometries))


class _Job:
    """Features outside the area are not read, but a mark on one still holds."""

    def __init__(
        self, given: OutlineScene, scene: Scene, features: Features, options: FeatureOptions
    ) -> None:
        self._given, self._scene, self._features, self._options = given, scene, features, options
        self.shapes = self._wanted = Shapes.of(features, scene.grid)
        if (boundary := boundary_of(scene, options.area)) is not None:
            touches = shapely.intersects(self.shapes.geometries, boundary)
            self._wanted = Shapes(np.where(touches, self.shapes.geometries, shapely.Polygon()))

    def apply(self, path: Path) -> Outcome:
        classifier, scene = read_classifier(path), self._scene
        recipe, with_encoder = classifier.recipe, classifier.recipe.token_axes is not None
        if recipe.spectra:
            scene.check_fits(recipe.spectra, "the model")
        else:
            recipe = replace(recipe, spectra=scene.spectra)
            with_encoder = uses_encoder(scene, self._options.evidence)
        table = self._table(recipe, with_encoder, classifier.patch)
        return Outcome(classifier, table, {}, f"It applied the saved model {path.name}.")

    def learn(
        self,
        examples: LabelledRegions,
        elsewhere: Sequence[ExamplesElsewhere],
        names: Sequence[str],
    ) -> Outcome:
        scene, descriptions = self._scene, self._options.descriptions
        labels = all_labels(examples, elsewhere)
        classes = feature_classes(scene, labels, names, Catalogue(descriptions))
        with_encoder = uses_encoder(scene, self._options.evidence)
        table = self._table(Recipe(classes.rules, scene.spectra), with_encoder, None)
        numbers = iter(classes.labels)
        own = [next(numbers) for _ in examples.labels]
        marks = [(table, find_marks(scene, self.shapes, examples.regions, own))]
        for other in elsewhere:
            own = [next(numbers) for _ in other.places.labels]
            marks.append(self._carried(other, own, table.recipe))
        classifier = fit_classifier(self._given, scene, self.shapes, classes, marks, descriptions)
        taught = examples_sentence(classes.names[n] for _, some in marks for n in some.values())
        return Outcome(classifier, table, marks[0][1], taught)

    def _table(self, recipe: Recipe, with_encoder: bool, metres: float | None) -> Table:
        scene = self._scene
        scene.patch = _patch(scene, self.shapes, metres)
        table = tabulate(scene, self._wanted, recipe, with_encoder, self._options.scheduler)
        if not len(table.rows):
            raise LandSiftError(
                f'No feature lies on clear ground of "{scene.dates.after.name}"; '
                "check their CRS, or choose their image."
            )
        return table

    def _carried(
        self, other: ExamplesElsewhere, labels: Sequence[int], recipe: Recipe
    ) -> tuple[Table, dict[int, int]]:
        """Read the features that were marked on another scene, and only those."""
        scene = self._scene
        with Scene(other.scene, scene.progress) as there:
            there.check_fits(scene.spectra, f'"{scene.dates.after.name}"')
            shapes = Shapes.of(self._features, there.grid)
            marks = find_marks(there, shapes, other.places.regions, labels)
            there.patch = _patch(there, shapes, scene.patch * (scene.grid.resolution or 0))
            marked = Shapes(shapes.geometries[list(marks)])
            table = tabulate(there, marked, recipe, recipe.token_axes is not None)
            scene.warnings += there.warnings
        return table, dict(enumerate(marks.values()))


def _patch(scene: Scene, shapes: Shapes, metres: float | None) -> int:
    """Return a patch's side in pixels: of `metres`, or else so that small features span a few."""
    resolution = scene.grid.resolution
    if metres and resolution:
        pixels = metres / resolution
    else:
        usual = _PATCH / resolution if resolution else PATCH
        pixels = min(usual, shapes.typical_size(scene.grid.outline) / 1.5)
    # Close to the encoder's own size, the pixels are better left as they are.
    return PATCH if abs(pixels - PATCH) <= 2 else min(max(round(pixels), _MIN_PATCH), _MAX_PATCH)

"""The whole update: estimate every stage from a sample, then stream the site once."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from ...imagery.outputs import Layout
from ...imagery.roles import describe_image
from ...options.inputs import ImageInput, RasterInput
from ...options.landcover import UpdateOptions, UpdateOutputs
from ...options.results import Written
from ...progress import Progress, silent
from ..tables import write_table
from . import change, stages
from .block import Block
from .findings import Tally
from .refine import Refiner
from .reports import write_update_report
from .site import Layers, single_threaded_pool
from .subclasses import SubclassFilter

_OPTIONS, _OUTPUTS = UpdateOptions(), UpdateOutputs()


@dataclass(frozen=True)
class _Cleaner:
    """Steps 1 to 4, which turn the old map into samples for the new date."""

    refiner: Refiner
    subclasses: SubclassFilter
    detector: change.ChangeDetector | None

    def apply(self, block: Block) -> Layers:
        refined = self.refiner.apply(block)
        filtered = self.subclasses.apply(refined, block.images[self.refiner.image])
        layers = {"map": block.maps["map"], "refined": refined, "filtered": filtered}
        if self.detector is None:
            return {**layers, "samples": filtered}
        changed = self.detector.mask(self.detector.magnitude(block))
        return {**layers, "change": changed, "samples": stages.transferred(filtered, changed)}


def update_landcover(
    old_map: RasterInput,
    after: ImageInput,
    output: Path,
    before: ImageInput | None = None,
    options: UpdateOptions = _OPTIONS,
    extras: UpdateOutputs = _OUTPUTS,
    progress: Progress = silent,
) -> Written:
    """Bring a map to the date of `after`. Without `before`, it is cleaned against `after`."""
    notes: list[str] = []

    def noting(fraction: float, note: str = "") -> None:
        notes.append(note)
        progress(fraction, note)

    images = {"before": describe_image(before) if before else None, "after": describe_image(after)}
    site, legend = stages.site_for_rules(old_map, images, options.refine, noting)
    with site:
        own_date = "before" if before else "after"
        classes = legend.classes(site.census, old_map.path)
        labels = Layout(("class",), classes)
        rasters = {
            "output": (output, labels),
            "confidence": (extras.confidence, stages.CONFIDENCE),
            "status": (extras.status, stages.STATUS),
            "change": (extras.change if before else None, stages.CHANGE),
            **{
                name: (getattr(extras, name), labels) for name in ("refined", "filtered", "samples")
            },
        }
        site.check_outputs(
            *(path for path, _ in rasters.values()),
            # Without an earlier image no change mask is written, but its name is still checked.
            others=(extras.transitions, extras.report, None if before else extras.change),
            spare=[options.refine.legend, options.refine.rules],
        )

        progress(0, "Estimating from a sample")
        with single_threaded_pool(1) as pool:
            pool.submit(import_module, "sklearn.neural_network")  # While this thread reads.
            sample = site.sample()
            method = options.change_method
            fitting = pool.submit(change.ChangeDetector.fit, sample, method) if before else None
            rules = options.refine.rules
            refiner = stages.fit_refiner(site, sample, own_date, legend, rules, noting)
            refined, spectra = refiner.apply(sample.block), sample.block.images[own_date]
            subclasses = SubclassFilter.fit(refined, spectra, sample.inside, options.filter)
        detector = fitting.result() if fitting else None
        if detector:
            noting(0, detector.describe())
        cleaner = _Cleaner(refiner, subclasses, detector)
        maps = cleaner.apply(sample.block)
        progress(0, "Training the classifier")
        relabeller = stages.fit_relabeller(sample, maps, classes, options.classify, noting)
        del sample, refined, spectra, maps
        tally, remarks = Tally(classes, site.frame), [note for note in notes if note]

        def compute(block: Block) -> Layers:
            layers, image = cleaner.apply(block), block.images["after"]
            found = relabeller.apply(image, layers["samples"], layers["map"], layers.get("change"))
            return layers | stages.label_layers(found, bool(extras.confidence))

        def finish() -> None:
            if extras.transitions:
                write_table(extras.transitions, *tally.transitions())
            if extras.report:
                stage_models = (refiner, subclasses, detector)
                write_update_report(extras.report, old_map.path, remarks, tally, *stage_models)

        progress(0, "Updating the map")
        halo = relabeller.halo + change.HALO
        written = stages.write_layers(site, compute, rasters, halo, tally.add, finish)
    progress(1, tally.describe())
    return written

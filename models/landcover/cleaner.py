"""Steps 1 to 4 together, which turn the old map into samples for the new date."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace

from ...options.landcover import UpdateOptions
from ...progress import Progress
from ..cores import single_threaded_pool
from . import stages
from .block import Block, Sample
from .change import ChangeDetector
from .legend import Legend
from .refine import Refiner
from .registration import Shift
from .study_area import Layers, StudyArea
from .subclasses import SubclassFilter


@dataclass(frozen=True)
class Cleaner:
    """Without an earlier image there is no `detector`."""

    refiner: Refiner
    subclasses: SubclassFilter
    detector: ChangeDetector | None

    def detect(self, block: Block) -> Layers:
        """Return the block's maps, with "change"."""
        if self.detector is None:
            return dict(block.maps)
        return {**block.maps, "change": self.detector.mask(self.detector.magnitude(block))}

    def apply(self, block: Block) -> Layers:
        """Return them with "refined", "filtered" and "samples" too."""
        layers, refined = self.detect(block), self.refiner.apply(block)
        samples = filtered = self.subclasses.apply(refined, block.images[self.refiner.image])
        if self.detector:
            samples = stages.transferred(filtered, layers["change"])
        return {**layers, "refined": refined, "filtered": filtered, "samples": samples}


def fit_cleaner(
    area: StudyArea, shift: Shift, legend: Legend, options: UpdateOptions, progress: Progress
) -> tuple[Cleaner, Sample]:
    """Return the fitted steps, and the area's sample with the maps that they make of it."""
    name, sample = "before" if "before" in area.images else "after", area.sample()
    with single_threaded_pool(1) as pool, ExitStack() as closer:
        fitting = None
        if name == "before":
            fitting = pool.submit(ChangeDetector.fit, sample, options.change_method, shift)
        # Steps 1 and 2 take all the ground that their own inputs share, as their tools do.
        own, own_sample = area.only(name), sample
        if own.grid == area.grid:
            own = area
        else:
            own_sample = closer.enter_context(own).sample()
        refiner = stages.fit_refiner(own, own_sample, name, legend, options.refine.rules, progress)
        subclasses = stages.fit_filter(
            refiner.apply(own_sample.block), own_sample, name, options.filter
        )
    if detector := fitting.result() if fitting else None:
        progress(0, detector.describe())
    cleaner = Cleaner(refiner, subclasses, detector)
    return cleaner, replace(sample, block=replace(sample.block, maps=cleaner.apply(sample.block)))

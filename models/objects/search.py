"""Search a scene block by block in two rounds. The second learns from the finds of the first."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy.special import expit

from ...cache import Cache
from ...imagery.pixel_grid import box_of
from ...progress import Countdown
from ..disk_cache import ArrayCache, trim_cache
from ..executor import BlockExecutor
from ..vectors import Vectors
from .background import background_of
from .candidates import Candidates
from .cluster import propose_on_cluster
from .corrections import Corrections
from .descriptors import Descriptors, shifted
from .examples import Example, clicked_example, drawn_examples
from .overlap import suppress
from .proposals import Proposer
from .saved import SavedExamples
from .scene import ObjectScene
from .scoring import LOWEST_SCORE, Profile, Scorer

# In patches: three of DINO's windows, and two of SAM's.
_BLOCK = 48
# Blocks go in columns this many wide, so that the windows of the row above are still in memory.
_BLOCKS_ACROSS = 6
# Each block leaves about 3 MB in the disk's cache, which must keep to its limit during a long job.
_BLOCKS_BETWEEN_TRIMS = 200
# Part of the cache's keys. Change it with anything that changes the proposals.
_RECIPE = "objects-3"
_stored = ArrayCache(1)
# About 2 MB each.
_candidates: Cache[Candidates | None] = Cache(64)
_proposers: Cache[Proposer] = Cache(2)
_examples: Cache[Example] = Cache(2000)


@dataclass(frozen=True)
class Marks:
    """What is known before the search. Shapes are in patches.

    Attributes:
        drawn: Examples that say where to look, as do the descriptors in `saved`.
        clicked: Examples that only change the scores, as do both kinds of negatives.
    """

    drawn: Sequence[shapely.Polygon]
    clicked: Sequence[shapely.Point]
    negatives: Sequence[shapely.Geometry]
    saved: Descriptors
    saved_negatives: Descriptors


class Search:
    """Call `learn` with the blocks to search, and then `finds`."""

    def __init__(self, scene: ObjectScene, marks: Marks) -> None:
        get_background = partial(background_of, scene, [*marks.drawn, *marks.clicked])
        self.examples = _examples.get_each(
            [(scene.key, shape.wkb) for shape in marks.drawn],
            lambda keys: drawn_examples(
                scene, get_background, [shapely.from_wkb(k[1]) for k in keys]
            ),
        )
        background = get_background()
        self.scene, self._background, self._marks = scene, background, marks
        saved = shifted(marks.saved, background.mean)
        guides = np.concatenate([saved, *(example.about for example in self.examples)])
        self._key = (_RECIPE, scene.key, guides.tobytes())
        self._proposer = _proposers.get(self._key, partial(Proposer.fit, background, guides))
        scorer = Scorer.fit(background, guides, len(saved))
        click = partial(clicked_example, scene, self._proposer, scorer)
        clicked = [_examples.get((self._key, p.wkb), partial(click, p)) for p in marks.clicked]
        self.examples += clicked
        self._positives = np.concatenate([guides, *(example.about for example in clicked)])
        self._negatives = shifted(marks.saved_negatives, background.mean)
        self.scorer = Scorer.fit(background, self._positives, len(saved))
        self._known = self.scorer.examples
        self._outlines = shapely.STRtree([example.outline for example in self.examples])
        self._wrong = shapely.STRtree(marks.negatives)
        self._searched: list[Window] = []

    def propose_on(self, scheduler: str, blocks: Iterable[Window]) -> None:
        """Have a Dask cluster make the candidates that `learn` will ask for."""
        self.scene.callback(trim_cache)
        keys = {block: self._key_of(block) for block in blocks}
        propose_on_cluster(scheduler, self.scene, self._proposer, _stored, keys)

    def learn(self, blocks: Iterable[Window], total: int) -> bool:
        """Run the first round on some of `total` blocks, and tell if it found a likely object."""

        def submit(block: Window) -> Future[Candidates | None]:
            return self.scene.start(partial(self.candidates, block))

        executor = BlockExecutor("local threads", 1, submit, lambda: self.scene.task_threads)
        countdown = Countdown(self.scene.progress, total, "blocks", len(self._searched))
        has_found = False
        for finished in executor.results(iter(blocks)):
            if finished:
                has_found |= self._learn_from(*finished)
            countdown.reach(len(self._searched))
        return has_found

    def _learn_from(self, block: Window, found: Candidates | None) -> bool:
        self._searched.append(block)
        if len(self._searched) % _BLOCKS_BETWEEN_TRIMS == 0:
            trim_cache()
        if found is None:
            return False
        is_example, wrong = self._marked(block, found)
        scores = expit(self.scorer.first_logits(found.about, found.tokens)) * ~is_example
        # Of the masks under a negative, the user meant the one that was shown.
        meant = [np.argmax(scores * under) for under in wrong if scores @ under]
        self._negatives = np.concatenate([self._negatives, found.about[meant]])
        scores *= ~np.any([is_example, *wrong], axis=0)
        self._known += Profile.of_finds(found, scores)
        return bool(scores.max() > 0.5)

    def finds(self) -> Iterator[tuple[Candidates, NDArray[np.intp], Vectors]]:
        """Yield each block's candidates, the numbers of those that it keeps, and their scores."""
        corrections = self._corrections()
        for block in self._searched:
            if (found := self.candidates(block)) is not None:
                logits = self.scorer.final_logits(self._known, found.about, found.tokens)
                scores = expit(logits + corrections.shift(found.about, found.tokens))
                is_example, wrong = self._marked(block, found)
                scores *= ~np.any([is_example, *wrong], axis=0)
                kept = suppress(found.rivals, scores, LOWEST_SCORE)
                yield found, kept, scores[kept]

    def to_save(self) -> SavedExamples:
        """Call it after `learn`, which finds out what the negatives look like."""
        groups = (self._positives, self._negatives)
        examples, negatives = (shifted(about, -self._background.mean) for about in groups)
        return SavedExamples(
            examples, negatives, self.scene.patch, self.scene.picture.grid.resolution
        )

    def candidates(self, block: Window) -> Candidates | None:
        key = self._key_of(block)

        def load() -> Candidates | None:
            records = _stored.get(key, partial(self._proposer.in_block, self.scene, block))
            return Candidates(records, self._background) if len(records) else None

        return _candidates.get(key, load)

    def _key_of(self, block: Window) -> Hashable:
        return self._key, block.flatten()

    def _corrections(self) -> Corrections:
        about, clicks = np.concatenate([self._positives, self._negatives]), len(self._marks.clicked)
        signs = np.repeat([0, 1, -1], [len(self._positives) - clicks, clicks, len(self._negatives)])
        tokens = self._background.whiten(about["token"])
        logits = self.scorer.final_logits(self._known, about, tokens)
        return Corrections.fit(about, tokens, logits, signs.astype(np.float32))

    def _marked(
        self, block: Window, found: Candidates
    ) -> tuple[NDArray[np.bool_], list[NDArray[np.bool_]]]:
        """Tell which candidates are an example again, and which each negative nearby marks."""
        reach = box_of(block).buffer(self._proposer.side, join_style="mitre")
        is_example = np.zeros(len(found.about), bool)
        for outline in self._outlines.geometries[self._outlines.query(reach)]:
            is_example |= found.rivals_of(outline)
        return is_example, [*map(found.marked_by, self._wrong.geometries[self._wrong.query(reach)])]


def blocks_in(area: shapely.Geometry) -> list[Window]:
    """Return the blocks that meet an area, given in patches, cut down to its bounds."""
    left, top, right, bottom = area.bounds
    cells = Window.from_slices((int(top), math.ceil(bottom)), (int(left), math.ceil(right)))
    strip = _BLOCK * _BLOCKS_ACROSS
    blocks = (
        Window(x, y, _BLOCK, _BLOCK)
        for start in range(0, math.ceil(right), strip)
        for y in range(0, math.ceil(bottom), _BLOCK)
        for x in range(start, start + strip, _BLOCK)
    )
    return [block.intersection(cells) for block in blocks if (area & box_of(block)).area]

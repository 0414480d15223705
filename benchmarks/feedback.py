"""What two rounds of ten marks do to the misses among the next fifty, and what Find all finds."""

import numpy as np

from ..api import Query
from ..models.index.index import Index
from ..models.scenes.examples import Labelled
from ..models.search.query import EncodedQuery, rank
from .chips import indexed
from .common import header, row

_QUERIES, _TOP = 100, 50
_HABITS = {"the top ten": np.s_[:10], "every fifth": np.s_[4:_TOP:5]}


def main() -> None:
    header("misses in the top 50", "before", "after", "left", "Find all: precision", "recall")
    for name in ("ucmerced", "resisc12", "eurosat", "anomaly5"):
        with indexed(name) as (index, given):
            queries = np.random.default_rng(0).choice(len(index), _QUERIES, replace=False)
            for habit, marks in _HABITS.items():
                runs = [_session(index, given, query, marks) for query in queries]
                before, after, *found = np.nanmean(runs, axis=0)
                shares = (f"{share:.0%}" for share in (after / before, *found))
                row(f"{name}, marking {habit}", f"{before:.1f}", f"{after:.1f}", *shares)


def _session(index: Index, given: Labelled, example: int, marks: slice) -> list[float]:
    is_right, marked = given.labels == given.labels[example], np.zeros(0, int)

    def search(**settings: object) -> np.ndarray:
        right, wrong = (given.vectors[marked[is_right[marked] == mark]] for mark in (True, False))
        encoded = EncodedQuery(given.vectors[[example]], right=right, wrong=wrong)
        return rank(index, encoded, Query(right=(0, 0, 0), **settings)).numbers

    def unmarked(ranking: np.ndarray) -> np.ndarray:
        return ranking[~np.isin(ranking, [example, *marked])][:_TOP]

    first = last = search(count=100)
    for _ in range(2):
        marked = np.append(marked, unmarked(last)[marks])
        last = search(count=100)
    matches = is_right[search(find_all=True)]
    precision = matches.mean() if len(matches) else np.nan
    misses = [(~is_right[unmarked(ranking)]).sum() for ranking in (first, last)]
    return [*misses, precision, matches.sum() / is_right.sum()]

"""Search by each class's name, beside the plain prompt "a satellite image of …"."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from ..api import Query, search_similar
from ..models.vectors import unit
from ..models.words.catalogue import TEMPLATES, Catalogue
from .chips import default_learner, indexed
from .common import header, row


def main() -> None:
    learner, describe = default_learner(), Catalogue.describe

    def unlisted(catalogue: Catalogue, name: str):
        found = describe(catalogue, name)
        return replace(found, sentences=tuple(text.format(found.name) for text in TEMPLATES))

    header("precision@20", "plain prompt", "LandSift", "if the catalogue lacked the class")
    for name in ("ucmerced", "resisc12", "eurosat", "anomaly5"):
        with indexed(name) as (index, given):
            results = []
            for label, text in enumerate(given.names):
                # The baseline gets the name properly spelt too, and not as a folder has it.
                prompt = f"a satellite image of {learner.catalogue.describe(text).name}."
                [meaning] = learner.lexicon.sentences([prompt])
                rankings = [np.argsort(-unit(given.vectors[:, : len(meaning)]) @ meaning)[:20]]
                for function in (describe, unlisted):
                    with patch.object(Catalogue, "describe", function):
                        hits = search_similar(index.path, Query(text=text, count=20)).hits
                    rankings.append([hit.tile for hit in hits])
                results.append([np.mean(given.labels[ranking] == label) for ranking in rankings])
        row(name, *(f"{mean:.3f}" for mean in np.mean(results, axis=0)))

"""Statistics, private files, both together and a second round, through the API on UC Merced."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from ..api import Examples, LocalOptions, aggregate_models, train_local_model
from ..models.federated.private_trial import PrivateTrial
from ..models.model_file import read_model
from ..models.scenes.classify import federated_model
from ..models.scenes.head import UNKNOWN
from ..progress import silent
from .chips import ENCODER, interval
from .common import header, row
from .private import examples_of, split

_SITES, _DRAWS = 10, 3


def main() -> None:
    header("80 per class over 10 (%)", "accuracy", "unknown", "a site's file (kB)")
    draws = [_draw(seed) for seed in range(_DRAWS)]
    for title in draws[0]:
        accuracy, unknown, size = np.transpose([draw[title] for draw in draws])
        row(title, interval(accuracy), interval(unknown), f"{size.max() / 1e3:,.0f}")


def _draw(seed: int) -> dict[str, tuple[float, float, int]]:
    windows, _, given = examples_of("ucmerced")
    train, rest = split(given, 80, np.random.default_rng(seed))
    test, found = np.concatenate(rest), {}
    trial = PrivateTrial(windows, given, ENCODER, LocalOptions())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for place, number in enumerate(train):
            (own := folder / str(place % _SITES) / windows[number].name).mkdir(
                exist_ok=True, parents=True
            )
            shutil.copy(windows[number].raster.path, own)

        def send(stem: str, training: str = "auto", start: Path | None = None) -> list[Path]:
            files = [folder / f"{stem} {site}.safetensors" for site in range(_SITES)]
            for site, file in enumerate(files):
                examples = Examples(folder=str(folder / str(site)))
                train_local_model(examples, file, None, start, LocalOptions(training))
            return files

        def join(title: str, files: list[Path]) -> Path:
            aggregate_models(files, path := folder / f"{title}.safetensors")
            file = read_model(path)
            model = federated_model(file, ENCODER, given.vectors.shape[1], silent)
            labels, marked = (trial.predict(model, test, flag) for flag in (False, True))
            right = (
                np.array(file.header.classes)[labels] == np.array(given.names)[given.labels[test]]
            )
            found[title] = right.mean(), np.mean(marked == UNKNOWN), files[0].stat().st_size
            return path

        noisy, exact = send("private"), send("exact", "statistics")
        first, trained = join("private", noisy), join("statistics", exact)
        join("five of each", noisy[:5] + exact[5:])
        join("private, two rounds", send("second", start=first))
        join("statistics, then a private round", send("later", start=trained))
    return found

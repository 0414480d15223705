import shutil

import numpy as np
import pytest
from PIL import Image

from landsift.api import Examples, LocalOptions, train_local_model


@pytest.fixture(scope="session")
def many_chips(chips, tmp_path_factory):
    """Forty images of each class of `chips`, enough to stand out from privacy noise."""
    folder = tmp_path_factory.mktemp("many")
    for name in ("Meadow", "forest", "water", "snow"):
        strip = np.hstack([np.array(Image.open(chips / name / f"{n}.png")) for n in range(6)])
        (folder / name).mkdir()
        for number in range(40):
            chip = np.rot90(strip[:, 16 * number : 16 * number + 128], number)
            Image.fromarray(chip).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture
def private_site(many_chips, tmp_path):
    """Train by default on some classes of those images, under the given names."""

    def train(name, classes, start=None, **options):
        folder, output = tmp_path / name, tmp_path / f"{name}.safetensors"
        for spelt, real in classes.items():
            shutil.copytree(many_chips / real, folder / spelt, dirs_exist_ok=True)
        train_local_model(
            Examples(folder=str(folder)), output, None, start, LocalOptions(**options)
        )
        return output

    return train

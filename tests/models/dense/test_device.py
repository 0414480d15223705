"""The jobs on dense features when the GPU fails. `dev.py gpu` checks a working one."""

from functools import partial
from itertools import count

import numpy as np
import pytest
import torch

from landsift import api
from landsift.cache import clear_caches
from landsift.models.dense import dino
from landsift.models.encoders import device
from landsift.models.sam import network
from landsift.models.sam.mask_decoder import decode_masks
from landsift.tests import depot, landscape, village

pytestmark = pytest.mark.slow
_HOUSES = {0: "rubble", 1: "rubble", 3: "roof", 4: "roof"}


def outlines(folder, progress):
    scene, output = village.write_scene(folder), folder / "map.tif"
    api.segment_few_shot(scene, output, village.clicks(_HOUSES), progress=progress)
    return landscape.read(output).tolist()


def preview(folder, progress):
    scene, output = village.write_scene(folder), folder / "map.tif"
    api.preview_outlines(scene, output, village.clicks(_HOUSES), progress=progress)
    return landscape.read(output).tolist()


def features(folder, progress):
    scene = village.write_scene(folder)
    return api.classify_features(scene, village.regions(), progress=progress).changes


def objects(folder, progress):
    return api.find_objects(depot.write(folder / "a.tif"), depot.boxes(), progress=progress)


def failing(run, after):
    calls = count()

    def on_the_gpu(*values):
        if next(calls) >= after:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 MiB.")
        return run(*values)

    return on_the_gpu


@pytest.fixture
def gpu(monkeypatch):
    """Install a GPU that computes as the CPU does, until a network has had its number of calls."""

    def install(dino_calls=np.inf, encoder_calls=np.inf, decoder_calls=np.inf):
        def sam_runner(path, definition, inputs, device):
            calls = decoder_calls if definition is decode_masks else encoder_calls
            return failing(network.integer_runner(path, definition, inputs), calls)

        def encode(weights, pictures):
            return dino.integer_network(weights)(pictures)

        shared = failing(encode, dino_calls)
        monkeypatch.delenv("LANDSIFT_DEVICE", raising=False)
        monkeypatch.setattr(device, "_has_gpu_driver", lambda: True)
        monkeypatch.setattr(device, "_try_gpu", lambda: ("cuda", ""))
        monkeypatch.setattr(dino, "torch_network", lambda weights, _: partial(shared, weights))
        monkeypatch.setattr(network, "torch_runner", sam_runner)

    yield install
    network._sam.cache_clear()


@pytest.mark.parametrize(
    ("job", "failure"),
    [
        (outlines, {"dino_calls": 1}),
        (preview, {"dino_calls": 0}),
        (features, {"dino_calls": 1}),
        (objects, {"dino_calls": 2}),
        (objects, {"encoder_calls": 1}),
        (objects, {"decoder_calls": 2}),
    ],
)
def test_a_job_goes_on_with_the_cpu_and_says_so(job, failure, gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("LANDSIFT_DEVICE", "cpu")
    expected, notes = job(tmp_path, lambda *_: None), []
    clear_caches()
    gpu(**failure)
    (other := tmp_path / "other").mkdir()
    assert job(other, lambda _, note="": notes.append(note)) == expected
    assert notes.count("The GPU failed (CUDA out of memory); going on with the CPU") == 1

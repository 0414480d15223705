"""Try a federation on one collection of examples, before asking other sites to join."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.federated import SIMULATED, SimulationOptions
from ...options.results import Simulation
from ...options.scenes import Examples, SceneInput
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import identify
from ..guard import writes
from ..model_file import Header, check_model_name, write_model
from ..scenes.examples import embed_examples, find_examples, scale_of
from ..scenes.random_features import FREQUENCIES
from .federation import Federation
from .private_trial import PrivateTrial
from .reports import write_simulation

_DEFAULTS = SimulationOptions()


@writes("output", "report")
@with_cpu_fallback
def simulate_federation(
    examples: Examples,
    output: Path | None = None,
    scene: SceneInput | None = None,
    options: SimulationOptions = _DEFAULTS,
    report: Path | None = None,
    progress: Progress = silent,
) -> Simulation:
    """Unlike real sites, a client may hold fewer than five examples of a class."""
    check_model_name(output)
    if not examples:
        raise LandSiftError("There are no examples; give points or polygons, or a folder of them.")
    encoder = identify(options.local.encoder)
    windows = find_examples(examples, scene, encoder, progress)
    given = embed_examples(windows, encoder, options.local.encoder.full_precision, progress)
    pixels = round(np.mean([example.window[2] * example.window[3] for example in windows]))
    methods = SIMULATED[1:] if options.method == "all" else [options.method]
    trial = PrivateTrial(windows, given, encoder, options.local, progress)
    federation = Federation(given, options, 3 * pixels, trial)
    runs, models = zip(*(federation.run(method, progress) for method in methods), strict=True)
    clients = federation.clients
    result = Simulation(list(runs), [len(client) for client in clients], federation.graph.summary())
    if output:
        counts = tuple(given.subset(np.concatenate(clients)).counts().tolist())
        header = Header(
            "classifier", encoder, tuple(given.names), counts, scale_of(windows), FREQUENCIES
        )
        if methods[0] == "private":  # Its noise is seeded, so the file claims no privacy.
            header = replace(header, kind="sums", frequencies=0)
        write_model(output, header, models[0].tensors)
    if report:
        progress(1, "Drawing the report")
        write_simulation(report, result, options, federation, models[0])
    return result

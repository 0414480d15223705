"""A site: trains on the examples that its SuperNode's `--node-config` names."""

from __future__ import annotations

import json
import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from ..api import (
    EncoderOptions,
    Examples,
    LabelledRegions,
    LandSiftError,
    LocalOptions,
    RasterInput,
    Region,
    SceneInput,
    train_local_model,
)
from ..options.federated import NOT_PRIVATE
from ..options.scenes import MODEL_SUFFIX, SCENE_GRID
from .messages import DELIVER, pack, unpack

app = ClientApp()
_log = logging.getLogger("flwr")


@app.train()
def train(message: Message, context: Context) -> Message:
    with tempfile.TemporaryDirectory() as folder, _keeping_errors_here():
        site, run = _texts(context.node_config), _texts(context.run_config)
        output = Path(folder, f"site{MODEL_SUFFIX}")
        start = unpack(message.content, Path(folder, f"global{MODEL_SUFFIX}"))
        sent = train_local_model(_examples(site), output, _scene(site), start, _options(site, run))
        _log.info("%s", sent.privacy)
        for warning in sent.warnings:
            _log.warning("%s", warning)
        return Message(pack(output, site.get("name", "")), reply_to=message)


@app.query(DELIVER.partition(".")[2])
def deliver(message: Message, context: Context) -> Message:
    if output := context.node_config.get("output"):
        with _keeping_errors_here():
            unpack(message.content, Path(str(output)))
    return Message(pack(None), reply_to=message)


@contextmanager
def _keeping_errors_here() -> Iterator[None]:
    """Flower sends an error's text to the server, and ours name the site's paths."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - logged, and raised again without its text
        _log.error("%s", error, exc_info=not isinstance(error, LandSiftError))
        raise LandSiftError("the site's own log says why") from None


def _texts(config: Mapping[str, object]) -> dict[str, str]:
    return {key: str(value) for key, value in config.items()}


def _options(site: dict[str, str], run: dict[str, str]) -> LocalOptions:
    """The server says how to train. How much is given away is up to the site."""
    if run["training"] in NOT_PRIVATE and site.get("allow-not-private", "").lower() != "true":
        raise LandSiftError(
            f"The coordinator asks for {run['training']}, which is not private; if you trust "
            "every partner, add allow-not-private=true to --node-config."
        )
    return LocalOptions(
        run["training"],
        int(run["epochs"]),
        float(run["proximal"]),
        int(site.get("min-examples", LocalOptions.min_examples)),
        EncoderOptions(run["encoder"], site.get("checkpoint"), site.get("architecture")),
        float(site.get("epsilon", LocalOptions.epsilon)),
    )


def _scene(site: dict[str, str]) -> SceneInput | None:
    if "image" not in site:
        return None
    grid = replace(SCENE_GRID, tile_size=int(site.get("tile-size", 0)) or None)
    return SceneInput(RasterInput(site["image"]), grid=grid)


def _examples(site: dict[str, str]) -> Examples:
    path, field = site.get("examples"), site.get("class-field", "class")
    if not path or Path(path).is_dir():
        return Examples(folder=path)
    try:
        layer = json.loads(Path(path).read_bytes())
        # GDAL names the CRS as a URN; without one, or with CRS84, GeoJSON is in degrees.
        code = layer.get("crs", {}).get("properties", {}).get("name", "").rpartition(":")[2]
        crs = f"EPSG:{code if code.isdecimal() else 4326}"
        named = [
            (Region(feature["geometry"], crs), str(feature["properties"][field]))
            for feature in layer["features"]
            if feature["geometry"] and feature["properties"][field] not in (None, "")
        ]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LandSiftError(
            f'"{path}" is neither a folder of examples nor GeoJSON with the field "{field}"; '
            "export the layer as GeoJSON, and name its field as class-field."
        ) from error
    return Examples(LabelledRegions(tuple(r for r, _ in named), tuple(name for _, name in named)))

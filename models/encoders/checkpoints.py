"""Fill a network from a checkpoint, under whatever key and prefix its training kept the weights."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import safetensors.torch
import torch

from ...errors import LandSiftError

State = dict[str, torch.Tensor]

# Of the two networks that self-supervised training keeps, this is the one to use.
_PREFERRED = re.compile(r"(?<![a-z])(ema|teacher|encoder_q|online|base_encoder)(?![a-z])")
# Such as "state_dict.module.encoder_q.backbone.visual."
_MAX_DEPTH = 5


def fill_network(
    network: torch.nn.Module, weights: Path, convert: Callable[[State], State] = dict
) -> tuple[str, ...]:
    """Load every tensor that the network has, or refuse.

    Returns the parts beside it that stay out, such as heads and decoders. `convert` renames the
    tensors of other libraries.
    """
    found, wanted = _read(weights), network.state_dict()
    wanted = {name: t for name, t in wanted.items() if not name.endswith("num_batches_tracked")}
    states = {
        prefix: _converted(
            {n.removeprefix(prefix): t for n, t in found.items() if n.startswith(prefix)}, convert
        )
        for prefix in _prefixes(found, len(wanted))
    }
    faults = {prefix: _faults(state, wanted) for prefix, state in states.items()}
    if not (fitting := [prefix for prefix in states if not faults[prefix]]):
        least = min(faults.values(), key=len)
        raise LandSiftError(
            f'"{weights}" does not hold plain weights for that architecture: {len(least)} tensors '
            f"do not match, such as {least[0]}; name the architecture that it was trained with."
        )
    # A conversion may see through a wrapper, and so find one network under two prefixes.
    fitting = [p for p in fitting if not any(q != p and q.startswith(p) for q in fitting)]
    if len(fitting := [p for p in fitting if _PREFERRED.search(p)] or fitting) > 1:
        raise LandSiftError(
            f'"{weights}" holds the network twice, under "{fitting[0]}" and "{fitting[1]}"; '
            "save the one to use as a file of its own."
        )
    [prefix], used = fitting, network.state_dict()
    network.load_state_dict({name: states[prefix][name] for name in wanted}, strict=False)
    beside = [prefix + name.partition(".")[0] for name in states[prefix] if name not in used]
    outside = [_branch(name, prefix) for name in found if not name.startswith(prefix)]
    return tuple(sorted({*beside, *outside}))


def _branch(name: str, prefix: str) -> str:
    """Return a name up to the part in which it first differs from a prefix."""
    parts = name.split(".")
    beginnings = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
    return next((each for each in beginnings if not prefix.startswith(f"{each}.")), name)


def _read(weights: Path) -> State:
    """Keys of nested dictionaries become parts of the names."""

    def tensors(value: object, name: str) -> Iterator[tuple[str, torch.Tensor]]:
        if isinstance(value, torch.Tensor):
            yield name.rstrip("."), value
        elif isinstance(value, Mapping):
            for key, item in value.items():
                yield from tensors(item, f"{name}{key}.")

    if weights.suffix.lower() == ".safetensors":
        return dict(safetensors.torch.load_file(weights))
    return dict(tensors(torch.load(weights, "cpu", weights_only=True), ""))


def _prefixes(found: State, needed: int) -> list[str]:
    """Return the beginnings that are shared by enough names to be most of a network."""
    counts = Counter(
        "".join(f"{part}." for part in parts[:depth])
        for parts in (name.split(".") for name in found)
        for depth in range(1, min(len(parts), _MAX_DEPTH + 1))
    )
    return ["", *(prefix for prefix, count in counts.items() if count > needed / 2)]


def _converted(state: State, convert: Callable[[State], State]) -> State:
    try:
        return convert(dict(state))
    except (AssertionError, AttributeError, LookupError, RuntimeError, ValueError):
        return state  # It is not the layout that its names suggested.


def _faults(state: State, wanted: State) -> list[str]:
    """Name what is missing or of another shape, and what only a deeper network would have."""
    parts = {name.partition(".")[0] for name in wanted}
    missing = [n for n, t in wanted.items() if n not in state or state[n].shape != t.shape]
    surplus = [
        name
        for name in state.keys() - wanted.keys()
        if re.match(r"[^.]+\.\d", name)
        and name.partition(".")[0] in parts - {"head", "classifier"}
        and not name.endswith("num_batches_tracked")
    ]
    return missing + sorted(surplus)

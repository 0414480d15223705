"""The Gaussian mechanism: how much noise a budget needs, and what a budget means in words."""

from __future__ import annotations

import math
import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri

from ..model_file import Budget

Noise = Callable[[tuple[int, ...]], NDArray[np.float64]]
"""Draws standard normal numbers of a shape."""

_GIVEN_AWAY = {
    "statistics": "Not private: the examples' embeddings and classes can be read back from "
    "statistics, and found again in the imagery.",
    "classifier": "Not private: trained weights can tell whether an image was among the examples, "
    "and each class's mean embedding is exact.",
    "sums": "Not private: at least one file without noise went into it.",
}


def noise_scale(epsilon: float, delta: float) -> float:
    """Return the least deviation that makes a sum of unit vectors (epsilon, delta)-private.

    This is the analytic Gaussian mechanism (Balle & Wang 2018, theorem 8).
    """
    return math.exp(brentq(lambda log: _delta(epsilon, math.exp(log)) - delta, -10, 15))


def composed(first: float, second: float, delta: float) -> float:
    """Return the epsilon of two releases together. Their inverse variances add up."""
    scale = sum(noise_scale(epsilon, delta) ** -2 for epsilon in (first, second)) ** -0.5
    total = brentq(lambda epsilon: _delta(epsilon, scale) - delta, 0, 10 * (first + second))
    return math.ceil(100 * float(total)) / 100


def system_noise(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Draw from the operating system's generator, which cannot be seeded or replayed."""
    bits = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64) >> np.uint64(12)
    return np.asarray(ndtri((bits + 0.5) / 2**52)).reshape(shape)


def explain(kind: str, budget: Budget | None) -> str:
    """Say in plain words what a file of this kind gives away."""
    if budget is None:
        return _GIVEN_AWAY.get(kind, "Not private: nothing limits what it tells of its examples.")
    text = (
        f"Private, with epsilon {budget.epsilon:g} and delta {budget.delta:g}: noise makes the "
        "file come out much the same with or without any one labelled feature or image, the more "
        "so the lower epsilon is. The names and the general look of the classes are not hidden. "
        "Each further file made from the same examples spends more of the budget."
    )
    if budget.total_epsilon is None:
        return f"{text} It also carries the last global model, which is not private."
    if budget.total_epsilon > budget.epsilon:
        return f"{text} Examples used in every round so far have spent {budget.total_epsilon:g}."
    return text


def _delta(epsilon: float, scale: float) -> float:
    half, shift = 1 / (2 * scale), epsilon * scale
    return float(ndtr(half - shift) - math.exp(epsilon + log_ndtr(-half - shift)))

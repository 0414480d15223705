"""Options of local training, of aggregation, and of simulating a federation."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import LandSiftError
from .encoder import EncoderOptions
from .inputs import LabelledRegions
from .ranges import Range, check_choice

TRAININGS = ("auto", "statistics", "head", "network")
METHODS = ("auto", "statistics", "fedavg", "median", "trimmed_mean", "krum", "consensus")
TOPOLOGIES = ("geometric", "ring", "complete")
SIMULATED = ("all", "one_exchange", "central", "fedavg", "fedprox", "consensus", "private")
NOT_PRIVATE = TRAININGS[1:]
SPLITS = ("iid", "dirichlet")

# At 50 the noise is a seventh of what one example adds, and hides next to nothing.
EPSILON = Range("privacy budget epsilon", 0, 50)
DELTA = 1e-5
EPOCHS = Range("number of epochs", 1, 1000)
PROXIMAL = Range("FedProx weight", 0, 10)
MIN_EXAMPLES = Range("least number of examples", 1, 10_000)
SITES = Range("number of sites", 1, 1000)
CLIENTS = Range("number of clients", 2, 1000)
ROUNDS = Range("number of rounds", 1, 10_000)
RANGE_KM = Range("radio range", 0, 1_000_000)
TRIM = Range("share to trim", 0, 49)
BAD_SITES = Range("number of bad sites", 0, 1000)
TRAIN_SHARE = Range("share for training", 1, 99)
CONCENTRATION = Range("Dirichlet concentration", 0, 1000)
SEED = Range("seed", 0, 2**31 - 1)


@dataclass(frozen=True)
class LocalOptions:
    """How a site trains.

    Attributes:
        training: "auto" is differentially private. The others are not private.
        proximal: FedProx's weight on staying near the global model; 0 is plain FedAvg.
        min_examples: A class with fewer distinct examples is refused: it would give them away.
        epsilon: The privacy budget that one file spends, with `DELTA`.
    """

    training: str = TRAININGS[0]
    epochs: int = 5
    proximal: float = 0.01
    min_examples: int = 5
    encoder: EncoderOptions = field(default_factory=EncoderOptions)
    epsilon: float = 8

    def __post_init__(self) -> None:
        check_choice("kind of training", self.training, TRAININGS)
        EPOCHS.check(self.epochs)
        PROXIMAL.check(self.proximal)
        EPSILON.check(self.epsilon)
        if self.epsilon < 0.01:
            raise LandSiftError("An epsilon below 0.01 leaves only noise; choose a larger one.")
        MIN_EXAMPLES.check(self.min_examples)


@dataclass(frozen=True)
class GraphOptions:
    """Which sites can talk to each other, and for how long.

    Attributes:
        topology: Used without `places`.
        places: A point per site. Blank labels go by order; others name the site's file.
        range_km: How far `places` reach; None takes the least that connects them.
        rounds: Of averaging with neighbours; None takes enough to agree within 0.1 %.
    """

    topology: str = TOPOLOGIES[0]
    places: LabelledRegions | None = None
    range_km: float | None = None
    rounds: int | None = None

    def __post_init__(self) -> None:
        check_choice("topology", self.topology, TOPOLOGIES)
        RANGE_KM.check(self.range_km)
        ROUNDS.check(self.rounds)
        if self.range_km is not None and not self.places:
            raise LandSiftError("A radio range needs places; give a point for each site too.")


@dataclass(frozen=True)
class AggregateOptions:
    """How to combine the sites' files.

    Attributes:
        method: "auto" pools sums and statistics, and averages weights by FedAvg. It leaves out a
            site whose labels contradict the others'.
        weights: One for each file, in place of its count of examples.
        trim: The percent of sites that the trimmed mean drops at each end.
        bad_sites: How many Krum must withstand.
        merge: For a class name, the name to count it under.
    """

    method: str = METHODS[0]
    weights: tuple[float, ...] = ()
    trim: float = 20
    bad_sites: int = 1
    graph: GraphOptions = field(default_factory=GraphOptions)
    seed: int = 0
    merge: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        TRIM.check(self.trim)
        BAD_SITES.check(self.bad_sites)
        SEED.check(self.seed)
        if not all(0 < weight < math.inf for weight in self.weights):
            raise LandSiftError("A weight is not a positive number; to drop a site, leave it out.")


def parse_merges(text: str) -> dict[str, str]:
    """Read "old=new; other=new". A name that holds ; or = goes in double quotes."""
    name = r'\s*("(?:[^"]|"")+"|[^;=\s][^;=]*?)\s*'
    merges: dict[str, str] = {}
    for match in re.finditer(rf"{name}={name}(?:;|$)|([^;\s][^;]*)", text):
        if match[3]:
            raise LandSiftError(
                f'"{match[3].strip()}" is no pair of classes; write old=new, with ; between pairs.'
            )
        old, new = (re.sub(r'^"(.+)"$', r"\1", n).replace('""', '"') for n in match.group(1, 2))
        if merges.setdefault(old, new) != new:
            raise LandSiftError(f'"{old}" is merged into two classes; choose one of them.')
    return merges


def format_merges(merges: Mapping[str, str]) -> str:
    def quoted(name: str) -> str:
        return '"{}"'.format(name.replace('"', '""')) if re.search('[;="]', name) else name

    return "; ".join(f"{quoted(old)}={quoted(new)}" for old, new in merges.items())


@dataclass(frozen=True)
class SimulationOptions:
    """A federation to try on one collection of examples.

    Attributes:
        method: One of `SIMULATED`. With "all", the model and the plots are those of one exchange.
        train_share: The percent of each class that is dealt to the clients; the rest tests.
        concentration: Of the Dirichlet split; the lower, the fewer classes a client has.
    """

    method: str = SIMULATED[0]
    clients: int = 10
    rounds: int = 10
    train_share: float = 80
    split: str = SPLITS[0]
    concentration: float = 0.5
    local: LocalOptions = field(default_factory=LocalOptions)
    graph: GraphOptions = GraphOptions(rounds=10)
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, SIMULATED)
        check_choice("split", self.split, SPLITS)
        CLIENTS.check(self.clients)
        ROUNDS.check(self.rounds)
        TRAIN_SHARE.check(self.train_share)
        CONCENTRATION.check(self.concentration)
        SEED.check(self.seed)

"""Options of few-shot classification, of training its module, and of describing classes."""

from __future__ import annotations

from dataclasses import dataclass, field

from .encoder import EncoderOptions
from .ranges import Range

# The ranges up to `SHOTS` only catch mistakes: each reaches far past its default.
ALPHA = Range("weight of the words", 0, 10)
EPISODES = Range("number of episodes", 1, 1_000_000)
WAYS = Range("number of classes per episode", 2, 100)
SHOTS = Range("number of examples per class", 1, 100)
# Prompt tokens come out of CLIP's context of 77, which the sentence needs too.
TOKENS = Range("number of prompt tokens", 0, 16)
# All of a class's sentences come in one answer of the language model.
SENTENCES = Range("number of sentences", 1, 20)
# Several sentences average out the wording of each, and each costs a pass of the text encoder.
SENTENCES_PER_CLASS = 4


@dataclass(frozen=True)
class FewShotOptions:
    """How to classify.

    Attributes:
        names: Classes known by name, with or without examples.
        descriptions: A CSV table of sentences, which replace the catalogue's for its classes.
        module: A file from `train_few_shot`.
        alpha: The weight of a class's words, where the distance between classes weighs 1.
        unknown: Whether tiles like no class come out as "unknown".
    """

    names: tuple[str, ...] = ()
    descriptions: str | None = None
    module: str | None = None
    # Chosen on the four scene sets and Santa Rosa (docs/benchmarks.md).
    alpha: float = 1.5
    unknown: bool = True

    def __post_init__(self) -> None:
        ALPHA.check(self.alpha)


@dataclass(frozen=True)
class EpisodeOptions:
    """How to train the few-shot module.

    Attributes:
        episodes: The most for each of the two stages, which stop when held-out classes do not gain.
        tokens: Soft prompt tokens before each sentence; 0 for none.
        alpha: `FewShotOptions.alpha` while training. Stopping and testing use its default.
        unfreeze: Train the image encoder too.
        test_episodes: Episodes on the classes that are held out.
    """

    # As in the ablation of docs/benchmarks.md: 200 episodes, each 5-way 1-shot.
    episodes: int = 200
    ways: int = 5
    shots: int = 1
    # The paper's 2 take minutes on a CPU, and gained nothing on held-out classes of UC Merced.
    tokens: int = 0
    alpha: float = FewShotOptions.alpha
    unfreeze: bool = False
    # The confidence interval narrows with the root of this number.
    test_episodes: int = 200
    seed: int = 0
    descriptions: str | None = None
    encoder: EncoderOptions = field(default_factory=EncoderOptions)

    def __post_init__(self) -> None:
        EPISODES.check(self.episodes)
        EPISODES.check(self.test_episodes)
        WAYS.check(self.ways)
        SHOTS.check(self.shots)
        TOKENS.check(self.tokens)
        ALPHA.check(self.alpha)


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible chat service. `url` is its base, such as "http://localhost:11434/v1"."""

    url: str
    model: str
    headers: dict[str, str] = field(default_factory=dict, repr=False)

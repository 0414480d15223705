"""Every code on UC Merced, through `evaluate_retrieval`."""

from .. import api
from ..options.search import CODES, SPLITS
from .common import data, header, row


def main() -> None:
    examples = api.Examples(folder=str(data("scenes/ucmerced")))
    clip, densenet = api.EncoderOptions(), api.EncoderOptions("densenet121")
    header("mAP@20", *SPLITS, "code bytes", "query")
    for encoder, code in (*((clip, code) for code in CODES), (densenet, "radon")):
        options = (api.EvaluationOptions((encoder,), (code,), split=split) for split in SPLITS)
        scores = [api.evaluate_retrieval(examples, options=each)[0] for each in options]
        figures = (f"{score.mean_ap:.3f}" for score in scores)
        row(
            f"{encoder.name}, {code}",
            *figures,
            scores[0].code_bytes,
            f"{scores[0].query_ms:.1f} ms",
        )

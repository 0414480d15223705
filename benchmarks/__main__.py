"""Run the named benchmarks, or all."""

import importlib
import sys

NAMES = (
    "build",
    "memory",
    "cluster",
    "quality",
    "million",
    "latency",
    "tenmillion",
    "codes",
    "feedback",
    "text",
    "colours",
    "fast",
    "overlap",
    "change",
    "landcover",
    "intervals",
    "scene",
    "fewshot",
    "ablation",
    "disasters",
    "rescore",
    "outlines",
    "outline_speed",
    "objects",
    "object_speed",
    "object_mosaic",
    "features",
    "feature_speed",
    "briefing",
    "federation",
    "private",
    "rounds",
    "leakage",
    "wrong_site",
    "unknown",
    "whitening",
    "aggregation",
    "stress",
)

chosen = sys.argv[1:] or NAMES
if unknown := set(chosen) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()}; choose from {', '.join(NAMES)}.")
for name in chosen:
    print(f"\n## {name}\n", flush=True)
    importlib.import_module(f"landsift.benchmarks.{name}").main()

"""Each benchmark runs LandSift beside its baseline. docs/benchmarks.md gives method and figures."""

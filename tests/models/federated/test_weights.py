"""Aggregating other programs' weights."""

import os
import shutil

import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch
from flwr.server.strategy import aggregate as flower
from safetensors.numpy import load_file, save_file

from landsift.api import AggregateOptions, LandSiftError, aggregate_models, inspect_models

COUNTS = (10, 200, 35, 7, 90, 61, 3)


def states(count=7):
    random = np.random.default_rng(0)
    shapes = {"conv.weight": (30, 40, 50), "fc.bias": (7,)}
    return [
        {n: random.normal(size=s).astype("f4") for n, s in shapes.items()} for _ in range(count)
    ]


def saved(folder, tensors, counts=()):
    paths = [folder / f"site {number}.safetensors" for number in range(len(tensors))]
    for number, (path, state) in enumerate(zip(paths, tensors, strict=True)):
        save_file(state, path, {"num_examples": str(counts[number])} if counts else None)
    return paths


def aggregated(paths, **options):
    output = paths[0].with_name("joint.safetensors")
    return aggregate_models(paths, output, AggregateOptions(**options)), output


@pytest.mark.parametrize("count", [4, 7])
@pytest.mark.parametrize(
    ("method", "reference"),
    [
        ("auto", flower.aggregate),
        ("median", flower.aggregate_median),
        ("trimmed_mean", lambda results: flower.aggregate_trimmed_avg(results, 0.3)),
        ("krum", lambda results: flower.aggregate_krum(results, 1, 0)),
    ],
)
def test_each_rule_agrees_with_flower(tmp_path, count, method, reference):
    tensors = states(count)
    found = load_file(aggregated(saved(tmp_path, tensors, COUNTS), method=method, trim=30)[1])
    wanted = reference([(list(s.values()), n) for s, n in zip(tensors, COUNTS, strict=False)])
    for name, values in zip(tensors[0], wanted, strict=True):
        assert found[name].dtype == np.float32
        np.testing.assert_allclose(found[name], values, atol=1e-6)


@pytest.mark.parametrize("method", ["median", "trimmed_mean", "krum"])
def test_a_wild_first_site_is_flagged_and_outvoted(tmp_path, method):
    tensors = states()
    tensors[0] = {name: values * np.float32(1e30) for name, values in tensors[0].items()}
    result, output = aggregated(saved(tmp_path, tensors), method=method)
    assert [site.is_outlier for site in result.sites] == [True] + [False] * 6
    assert np.abs(load_file(output)["conv.weight"]).max() < 6


def test_formats_mix_and_integers_and_half_precision_come_out_right(tmp_path):
    def state(level):
        return {
            "half": torch.full((3,), 60_000.0 + 2048 * level, dtype=torch.float16),
            "matrix": (torch.arange(6.0).reshape(2, 3) + level).T,
            "steps": torch.tensor(10 + level**2),
            "seed": torch.tensor([2**62 + 1]),
            "mask": torch.tensor([level > 0, level > 1]),
            "empty": torch.zeros(0, 4),
        }

    paths = [tmp_path / name for name in ("a.safetensors", "b.NPZ", "c.pt")]
    safetensors.torch.save_file({n: t.contiguous() for n, t in state(0).items()}, paths[0])
    with paths[1].open("wb") as file:
        np.savez_compressed(file, **{name: tensor.numpy() for name, tensor in state(1).items()})
    torch.save({"epoch": 3, "state_dict": state(2)}, paths[2])
    result, output = aggregated(paths)
    found, wanted = safetensors.torch.load_file(output), state(1) | {"steps": torch.tensor(12)}
    assert [site.share for site in result.sites] == pytest.approx([1 / 3] * 3)
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-6)


def test_bfloat16_is_kept_or_widened_and_weights_replace_counts(tmp_path):
    one = {"kept": np.ones(2, ml_dtypes.bfloat16), "mixed": np.ones(2, np.float16)}
    paths = [*saved(tmp_path, [one], [5]), tmp_path / "other.pth"]
    torch.save(dict.fromkeys(one, torch.full((2,), 5, dtype=torch.bfloat16)), paths[1])
    assert "all weigh the same" in aggregated(paths)[0].warnings[0]
    found = safetensors.torch.load_file(aggregated(paths, weights=(3, 1))[1])
    assert (found["kept"].dtype, found["mixed"].dtype) == (torch.bfloat16, torch.float32)
    assert found["kept"].tolist() == found["mixed"].tolist() == [2, 2]


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "_orig_mod.module."])
def test_the_prefix_of_a_wrapped_network_is_taken_off_and_that_is_said(tmp_path, prefix):
    network = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.ReLU(), torch.nn.Linear(6, 3))
    paths = [tmp_path / f"{name}.pt" for name in "abc"]
    for path, value, start in zip(paths, (1, 2, 6), ("", "", prefix), strict=True):
        torch.save({start + n: 0 * t + value for n, t in network.state_dict().items()}, path)
    result, output = aggregated(paths)
    found = load_file(output)
    assert set(found) == set(network.state_dict())
    assert np.concatenate([t.ravel() for t in found.values()]) == pytest.approx([3] * 51)
    assert f'c.pt": the prefix {prefix} is taken off' in result.warnings[-1]


def test_a_layer_called_module_keeps_its_name(tmp_path):
    tensors = [{"module.w": np.full(2, n, "f4"), "w": np.full(2, -n, "f4")} for n in (1, 3)]
    result, output = aggregated(saved(tmp_path, tensors))
    assert {name: t[0] for name, t in load_file(output).items()} == {"module.w": 2, "w": -2}
    assert not result.warnings


def test_tensors_beside_a_checkpoints_state_dict_are_named(tmp_path):
    paths = [tmp_path / f"{name}.ckpt" for name in "ab"]
    for value, path in enumerate(paths):
        state = {"w": torch.full((2,), float(value))}
        torch.save({"epoch": 3, "model": state, "ema": state, "optimiser": [state]}, path)
    warnings = aggregated(paths)[0].warnings
    assert ["under model are used, not ema, optimiser." in w for w in warnings] == [True, True]


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def spoil(path, how):
    good, trap = states(9)[8], MakesAFolder(path.with_name("ran"))
    if how in ("pt", "npz"):
        path = path.with_suffix(f".{how}")
        torch.save({"w": trap}, path) if how == "pt" else np.savez(path, w=np.array([trap]))
    elif how == "copy":
        shutil.copyfile(path.with_name("site 1.safetensors"), path)
    elif how == "cut":
        path.write_bytes(path.read_bytes()[:-1])
    else:
        changes = {
            "nan": np.full(7, np.nan, "f4"),
            "inf": np.full(7, np.inf, "f4"),
            "shape": np.ones(8, "f4"),
        }
        save_file(
            good | {"fc.bias" if how in changes else how: changes.get(how, good["fc.bias"])}, path
        )
    return path


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("nan", 'holds NaN or infinity in "fc.bias"'),
        ("inf", 'holds NaN or infinity in "fc.bias"'),
        ("shape", r'has "fc.bias" as \[8\] floats, but "site 1.safetensors" has'),
        ("extra", 'has "extra" as .* lacks "extra"'),
        ("copy", "is the same file as"),
        ("cut", "is cut short"),
        ("pt", "could run code"),
        ("npz", "could run code"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_nothing_is_lost(tmp_path, how, message):
    paths = saved(tmp_path, states(3))
    paths[0] = spoil(paths[0], how)
    (tmp_path / "joint.safetensors").write_text("earlier")
    before = set(tmp_path.iterdir())
    with pytest.raises(LandSiftError, match=message) as refusal:
        aggregated(paths)
    assert paths[0].name in str(refusal.value)
    assert (tmp_path / "joint.safetensors").read_text() == "earlier"
    assert set(tmp_path.iterdir()) == before
    assert sum(bool(file.problem) for file in inspect_models(paths)) == (how not in ("nan", "inf"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": (1,)}, "1 weights for 2 files"),
        ({"weights": (1, -1)}, "not a positive number"),
        ({"method": "median"}, "2 sites cannot outvote one"),
        ({"method": "statistics"}, "holds weights from another program"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(LandSiftError, match=message):
        aggregated(saved(tmp_path, states(2)), **options)

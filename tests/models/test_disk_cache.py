import os

import numpy as np

from landsift.models import disk_cache as cache


def get(key, array):
    """Ask as a new process would."""
    return cache.ArrayCache(1).get(key, lambda: array)


def test_the_longest_unused_results_go_first_and_a_damaged_one_is_redone(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDSIFT_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_MAX_BYTES", 1500)
    (mine := tmp_path / "mine.txt").write_text("not the cache's")
    for age, key in enumerate("abc"):
        get(key, np.zeros(100))
        os.utime(cache.cache_folder(key), (age, age))
    assert not get("a", np.ones(1)).any()
    (cache.cache_folder("c") / "array.npy").write_bytes(b"\x93NUMPY" * 160)
    cache.trim_cache()
    assert [get(key, np.ones(1)).any() for key in "abc"] == [
        False,
        True,
        True,
    ]
    assert mine.exists()

"""On Windows, a folder that refuses every write still passes `os.access`."""

import os

import pytest

from landsift.algorithms.sinks import draft_of
from landsift.errors import LandSiftError
from landsift.options.destinations import check_writable


@pytest.fixture
def attempts(tmp_path, monkeypatch):
    refused = []

    def refuse(path, *_):
        refused.append(path)
        raise PermissionError(13, "Access is denied")

    assert os.access(tmp_path, os.W_OK)
    monkeypatch.setattr(os, "mkdir", refuse)
    return refused


def test_an_output_there_is_refused_before_the_work(tmp_path, attempts):
    with pytest.raises(LandSiftError, match="a folder that you may write to"):
        check_writable(tmp_path / "new" / "hits.gpkg")


def test_a_sink_tries_once_and_leaves_the_old_file(tmp_path, attempts):
    (path := tmp_path / "hits.gpkg").write_text("earlier")
    with pytest.raises(LandSiftError, match="cannot be written"), draft_of(path) as draft:
        draft.write_text("later")
    assert (len(attempts), path.read_text()) == (1, "earlier")


def test_the_check_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "new" / "hits.gpkg")
    assert not list(tmp_path.iterdir())

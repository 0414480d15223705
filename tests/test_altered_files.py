"""An index or a model that was altered works, or is refused with a message for users."""

import copy
import json
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from landsift import api
from landsift.imagery.fingerprint import sampled_digest
from landsift.tests import town

pytestmark = pytest.mark.slow
STORED = Path(__file__).parent / "models"
# Each of these is tried in every place of a file; Hypothesis draws further values.
ODD_VALUES = (
    0,
    -1,
    3,
    2**31,
    2**70,
    1e300,
    0.5,
    "",
    "..",
    "\0",
    "/dev/zero",
    None,
    [],
    [0],
    [[]],
    {},
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


def assert_survives(attempts, use, count, always=()):
    """Each attempt works or ends in a message for users, and several do work.

    If all were refused, the fault could lie in the test, and no altered value would get further
    than the first check.
    """
    outcomes = Counter()

    @settings(max_examples=count)
    @given(attempts)
    def attempt(drawn):
        try:
            use(drawn)
        except api.LandSiftError:
            outcomes["refused"] += 1
        else:
            outcomes["worked"] += 1

    for case in always:
        attempt = example(case)(attempt)
    attempt()
    assert outcomes["worked"] >= 3, outcomes


@pytest.mark.parametrize(
    ("error", "verdict"), [(api.LandSiftError, AssertionError), (KeyError, KeyError)]
)
def test_neither_a_crash_nor_refusing_everything_is_survival(error, verdict):
    def use(_):
        raise error("no")

    with pytest.raises(verdict):
        assert_survives(st.integers(), use, 10)


def places(value, path=()):
    """Yield the path of keys to each part of a JSON value. A list's first item stands for all."""
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value[:1])):
            yield from places(value[key], (*path, key))


def replaced(value, path, other):
    if not path:
        return other
    (changed := copy.copy(value))[path[0]] = replaced(value[path[0]], path[1:], other)
    return changed


def assert_survives_any_part_replaced(document, use):
    paths = list(places(document))
    assert_survives(
        st.tuples(st.sampled_from(paths), JSON_VALUES),
        lambda change: use(replaced(document, *change)),
        count=100,
        always=[(path, odd) for path in paths for odd in ODD_VALUES],
    )


@contextmanager
def holding(file, content):
    """Give a file other content for a while. It is made anew, since a search has it mapped."""
    whole = file.read_bytes()
    file.unlink()
    file.write_bytes(content)
    try:
        yield
    finally:
        file.unlink()
        file.write_bytes(whole)


@pytest.fixture(params=[1, 2])
def stored_index(request, tmp_path):
    folder = shutil.copytree(STORED / "index" / f"format_{request.param}", tmp_path / "copy")
    return folder / "a.landsift"


def use_index(index, manifest):
    index.write_text(json.dumps(manifest))
    result = api.search_similar(index, api.Query(image=str(index.with_name("a.png"))))
    api.render_thumbnails(index, [hit.tile for hit in result.hits])


def test_an_altered_manifest_answers_or_is_refused(stored_index):
    manifest = json.loads(stored_index.read_bytes())
    assert_survives_any_part_replaced(manifest, lambda other: use_index(stored_index, other))


def test_altered_data_with_a_fitting_digest_answers_or_is_refused(stored_index):
    manifest, folder = (
        json.loads(stored_index.read_bytes()),
        stored_index.with_name("a.landsift.data"),
    )
    paths = [("shards", number) for number in range(len(manifest["shards"]))]
    paths += [(key,) for key in ("hash", "model", "keys") if manifest.get(key)]

    def file_at(path):
        entry = manifest[path[0]][path[1]] if path[1:] else manifest[path[0]]
        return folder / entry["name"]

    @st.composite
    def damage(draw):
        """One byte value, written at every `step`th place of a stretch of one file."""
        size = file_at(path := draw(st.sampled_from(paths))).stat().st_size
        start, step = draw(st.integers(0, size - 1)), draw(st.integers(1, 99))
        return (
            path,
            slice(start, draw(st.integers(start + 1, size)), step),
            draw(st.integers(0, 255)),
        )

    def use(drawn):
        path, where, byte = drawn
        content = np.fromfile(file := file_at(path), np.uint8)
        content[where] = byte
        with holding(file, content), np.errstate(all="ignore"):
            digest = sampled_digest(file, 2**23)
            use_index(stored_index, replaced(manifest, (*path, "digest"), digest))

    throughout = [(path, slice(None, None, step), 255) for path in paths for step in (9, 99)]
    assert_survives(damage(), use, count=50, always=throughout)


def test_no_truncated_index_opens(stored_index):
    files = [stored_index, *sorted(stored_index.with_name("a.landsift.data").iterdir())]

    @given(st.sampled_from(files), st.data())
    def refuses(file, data):
        whole = file.read_bytes()
        length = data.draw(st.integers(0, len(whole) - 2))  # A manifest may lose its last newline.
        with holding(file, whole[:length]), pytest.raises(api.LandSiftError, match="is damaged"):
            api.prepare_search(stored_index)

    refuses()
    api.prepare_search(stored_index)


class StoredModel:
    def __init__(self, name, image, folder):
        self._file = STORED / "scenes" / "format_1" / f"{name}.safetensors"
        self._image, self._folder = image, folder
        self.whole, self.tensors = self._file.read_bytes(), safetensors.numpy.load_file(self._file)
        end = 8 + int.from_bytes(self.whole[:8], "little")
        self.metadata = json.loads(self.whole[8:end])["__metadata__"]

    def use(self, content):
        """Aggregate a file of this content with the stored one, and map with it."""
        (path := self._folder / "a.safetensors").write_bytes(content)
        with suppress(api.LandSiftError):  # Only a site's file can be aggregated.
            api.aggregate_models([path, self._file], self._folder / "b.safetensors")
        api.classify_scenes(town.scene(self._image), path)


@pytest.fixture(params=["few_shot", "federated"])
def model(request, burnt, tmp_path):
    return StoredModel(request.param, burnt, tmp_path)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_model_with_an_altered_header_maps_or_is_refused(model):
    def use(header):
        model.use(safetensors.numpy.save(model.tensors, {"landsift": json.dumps(header)}))

    assert_survives_any_part_replaced(json.loads(model.metadata["landsift"]), use)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_model_with_an_altered_tensor_maps_or_is_refused(model):
    @st.composite
    def other_tensor(draw):
        shape = model.tensors[name := draw(st.sampled_from(sorted(model.tensors)))].shape
        shapes = st.just(shape) | st.sampled_from(
            [(1, *shape), (0, *shape[1:]), (1, *shape[1:]), ()]
        )
        kinds = st.just("f4") | st.sampled_from(["f2", "f8", "i1", "u8", "?"])
        return {name: draw(arrays.arrays(kinds.map(np.dtype), shapes))}

    def use(other):
        model.use(safetensors.numpy.save(model.tensors | other, model.metadata))

    too_large = [{name: tensor.astype("f8") * 1e99} for name, tensor in model.tensors.items()]
    assert_survives(other_tensor(), use, count=100, always=too_large)


def test_no_truncated_model_maps(model):
    @given(st.integers(0, len(model.whole) - 1))
    def refuses(length):
        with pytest.raises(api.LandSiftError, match="cut short"):
            model.use(model.whole[:length])

    refuses()
    model.use(model.whole)

"""Every documented value of every parameter runs to success in a real `qgis_process`.

`manual.py` finds the values, and `inputs.py` says how a new tool or value gets its inputs. One
`qgis_process` runs them all, since each start costs seconds.
"""

import multiprocessing
import re
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from landsift.devtools.services import kill
from landsift.imagery.validity import CONVENTIONS
from landsift.options.encoder import PRESETS
from landsift.tests.docs import inputs, manual

HUNG_AFTER_SECONDS = 600


@pytest.fixture(scope="module")
def failure_of(documented_files, variables, made_local, tmp_path_factory):
    """A function that runs a tool with every output, and returns its error or ""."""
    folder = shutil.copytree(
        documented_files, tmp_path_factory.mktemp("values") / "a", symlinks=True
    )
    pipe, far_end = multiprocessing.Pipe()
    with far_end:
        process = psutil.Popen(
            ["qgis_process", "run", Path(__file__).with_name("in_qgis_process.py")],
            env=variables | {"LANDSIFT_TEST_PIPE": str(far_end.fileno())},
            cwd=folder,
            pass_fds=[far_end.fileno()],
            stdout=subprocess.DEVNULL,
        )

    def run(tool, values):
        written = tmp_path_factory.mktemp("outputs")
        outputs = {
            d.name(): str(written / f"{d.name()}.{d.defaultFileExtension()}")
            for d in tool.destinationParameterDefinitions()
        }
        values = {name: made_local(value) for name, value in values.items()}
        pipe.send((tool.name(), values | outputs, tool.name() in inputs.CHECKED_ONLY))
        assert pipe.poll(HUNG_AFTER_SECONDS), "qgis_process hangs"
        failure = pipe.recv()
        is_empty = outputs and not any(written.iterdir())
        shutil.rmtree(written, ignore_errors=True)
        return failure or ("It wrote nothing." if is_empty else "")

    yield run
    kill(process)


def is_expected(name, parameter, value, failure):
    if (refusal := inputs.REFUSALS.get((name, parameter))) and refusal in failure:
        return True
    at_hand = {PRESETS[name].repository for name in inputs.DOWNLOADED}
    is_absent = value in PRESETS and PRESETS[value].repository not in at_hand
    return is_absent and f'encoder "{value}" could not be downloaded' in failure


@pytest.mark.parametrize("name", manual.TOOL_NAMES)
def test_a_tool_runs_with_each_documented_value(name, failure_of):
    tool = manual.tools()[name]
    usual = inputs.values_for(tool)
    assert not failure_of(tool, usual), "give the tool its inputs in tests/docs/inputs.py"
    defaults = {d.name(): str(d.defaultValue()).lower() for d in tool.parameterDefinitions()}
    refused = []
    for parameter, value in sorted(manual.documented_values()[name]):
        values = inputs.values_for(tool, parameter, value)
        if value in inputs.NOT_VALUES or defaults | values == defaults | usual:
            continue
        failure = failure_of(tool, values)
        if failure and not is_expected(name, parameter, value, failure):
            refused.append(f"{parameter}={value}: {failure}")
    assert not refused, "\n".join(refused)


def test_each_documented_role_of_a_band_is_taken(failure_of):
    [listed] = re.findall(r"The roles that you give.*?\.\n", manual.PAGES["inputs.md"], re.DOTALL)
    roles, tool = manual.spans(listed), manual.tools()["prepareimage"]
    masks = [row.cells[0].strip("`") for row in manual.rows() if row.header[1] == "named"]
    assert set(masks) == set(CONVENTIONS)
    roles.append("fmask")
    assert {"swir2", "vv", "-"} <= set(roles)
    for role in roles:
        others = ["-" if other == role else other for other in ("blue", "green", "red", "nir")]
        given = ",".join([*others, "-", "-", "-", role])
        assert not failure_of(tool, inputs.values_for(tool, "ROLES", given)), role


def test_a_wrong_value_is_reported(failure_of):
    tool = manual.tools()["buildindex"]
    for name, value in (("ENCODER", "unheard-of"), ("HASH", "unheard-of"), ("LEVELS", "9")):
        assert failure_of(tool, inputs.values_for(tool, name, value)), name

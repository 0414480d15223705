"""Every command in the docs. Those of `qgis_process`, and the Python examples, really run.

`inputs.py` says how a new command gets its files. Commands that install something or serve for
ever are held against what the program says it takes; tests/flower and tests/models run the servers.
"""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from landsift.devtools import ROOT
from landsift.tests.docs import inputs, manual

FILE_KINDS = ("raster", "multilayer", "source", "vector", "layer", "file")


def each_command(*programs):
    found = {" ".join(words): words for _, words in manual.commands() if words[0] in programs}
    return pytest.mark.parametrize("words", found.values(), ids=[line[:70] for line in found])


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture
def folder(documented_files, tmp_path):
    yield shutil.copytree(documented_files, tmp_path / "work", symlinks=True)
    shutil.rmtree(tmp_path / "work")


def provide(file, tool, name):
    """Make an input that `inputs.write_files` does not know, from the tool's usual one."""
    usual = inputs.values_for(tool).get(name) or inputs.BY_NAME.get(name)
    source = file.with_name(usual[0] if isinstance(usual, list) else usual or "none")
    is_alike = source.is_file() and source.suffix == file.suffix != ".landsift"
    assert is_alike, f"make {file.name} in tests/docs/inputs.py"
    shutil.copy(source, file)


@each_command("qgis_process")
def test_a_command_of_qgis_process_succeeds(words, folder, variables, made_local):
    if words[1] != "run":
        assert output_of(words, env=variables)
        return
    tool, arguments, outputs = manual.tools()[words[2].removeprefix("landsift:")], [], []
    for word in words[3:]:
        name, _, value = word.removeprefix("--").partition("=")
        definition, value = manual.parameter(tool, name), made_local(value)
        assert definition, f"{tool.name()} has no {name}"  # qgis_process would pass over it.
        arguments.append(f"--{name}={value}")
        file = folder / value
        if definition.isDestination():
            outputs.append(file)
            file.unlink(missing_ok=True)
            shutil.rmtree(f"{file}.data", ignore_errors=True)
        elif tool.name() in inputs.CHECKED_ONLY:
            assert definition.checkValueIsAcceptable(value)
        elif (
            definition.type() in FILE_KINDS
            and re.fullmatch(r"[^:|]+\.\w+", value)
            and not file.exists()
        ):
            provide(file, tool, name)
    if tool.name() not in inputs.CHECKED_ONLY:
        output_of([*words[:3], *arguments], cwd=folder, env=variables)
        assert [file.name for file in outputs if not file.exists()] == []


@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.blocks(page, "python")])
def test_the_python_examples_of_a_page_run_in_order(page, folder, variables):
    script = "".join(manual.blocks(page, "python"))
    assert "://" not in script, "an example must not call a server"
    output_of([sys.executable, "-c", script], cwd=folder, env=variables)


@each_command("python3")
def test_dev_py_has_the_command(words):
    assert words[1] == "dev.py"
    usage = output_of([sys.executable, "dev.py", "--help"], cwd=ROOT)
    line = re.search(rf"^{words[2]} .*", usage, re.MULTILINE)
    assert line or words[2] == "…"
    assert all(word in line[0] for word in words[3:4] if word.startswith("--"))


@each_command("pip")
def test_the_package_has_the_extra(words):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [f".[{name}]" for name in project["optional-dependencies"]]
    assert words[1:] in [["install", target] for target in (".", *extras)]


SERVERS = ("dask", "flwr", "flower-superlink", "flower-supernode")


@each_command(*SERVERS)
def test_a_server_takes_the_options(words, variables, tmp_path):
    program = re.match(r"[a-z-]+( [a-z]+(?= |$))*", " ".join(words))[0].split()
    quiet = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "COLUMNS": "200"}
    usage = output_of([*program, "--help"], env=variables | quiet | {"FLWR_HOME": str(tmp_path)})
    assert {word for word in words if word.startswith("--")} <= set(re.findall(r"--[\w-]+", usage))


KEY_MAKERS = ("openssl", "ssh-keygen")


@each_command(*KEY_MAKERS)
def test_a_pair_of_key_files_is_made(words, tmp_path):
    if not shutil.which(words[0]):
        pytest.skip(f"no {words[0]}")
    output_of(words, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert len(list(tmp_path.iterdir())) == 2


def test_no_command_is_left_out():
    programs = {words[0] for _, words in manual.commands()}
    assert programs == {"qgis_process", "python3", "pip", "export", *SERVERS, *KEY_MAKERS}

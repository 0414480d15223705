"""What the README, the pages in docs/ and the tools' own help say about tools and commands.

A table of parameters belongs to the tool that its heading, or a heading above that, names. Under
any other heading it speaks for every tool that has the parameter, but not in a table of its own.
"""

import functools
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass

from qgis.core import QgsApplication

from landsift.algorithms.provider import LandSiftProvider
from landsift.devtools import ROOT

PAGES = {
    page.name: page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
_provider = LandSiftProvider(engine=None)
_provider.refreshAlgorithms()
TOOL_NAMES = [tool.name() for tool in _provider.algorithms()]

UPPER_CASE = re.compile(r"[A-Z][A-Z0-9_]+")
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_NUMBER = r"\d[\d,]*(?:\.\d+)?"
_TAKE_WORDS = ("enum", "string", "field", "file")


@functools.cache
def tools():
    """Return {name: tool}. The plugin must be loaded, or a workflow has no outputs."""
    create = QgsApplication.processingRegistry().createAlgorithmById
    return {name: create(f"landsift:{name}") for name in TOOL_NAMES}


def names_in(tool):
    return {d.name() for d in (*tool.parameterDefinitions(), *tool.outputDefinitions())}


def parameter(tool, name):
    """Unlike QGIS's own look-up, this minds the case."""
    return next((d for d in tool.parameterDefinitions() if d.name() == name), None)


def prose(page):
    return _FENCED.sub("", PAGES[page])


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def blocks(page, language):
    return [text for found, text in _FENCED.findall(PAGES[page]) if found == language]


def commands():
    """Return (page, words) for each line of shell, and each command within a sentence."""
    found = []
    for page in PAGES:
        lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
        lines += [s for s in spans(prose(page)) if re.match(r"(qgis_process|python3|pip) ", s)]
        found += [(page, words) for line in lines if (words := shlex.split(line, comments=True))]
    return found


@dataclass(frozen=True)
class Row:
    """A row of a table, with the table's header and the tool of its section, if it has one."""

    page: str
    tool: str | None
    header: list[str]
    cells: list[str]

    def tools_with(self, name):
        meant = [tools()[self.tool]] if self.tool else tools().values()
        return [tool for tool in meant if parameter(tool, name)]


def rows():
    for page in PAGES:
        headings, header = {}, None
        for line in prose(page).splitlines():
            if heading := re.match(r"#+(?= )", line):
                named = [n for s in spans(line) if (n := s.removeprefix("landsift:")) in TOOL_NAMES]
                headings = {k: v for k, v in headings.items() if k < heading.end()}
                headings |= {heading.end(): named[0]} if named else {}
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            if not line.startswith("|"):
                header = None
            elif header is None:
                header = cells
            elif not line.startswith("|--"):
                yield Row(page, headings[max(headings)] if headings else None, header, cells)


def parameter_rows():
    """Yield (row, tool, those of the row's parameters that the tool has)."""
    found = [(row, spans(row.cells[0])) for row in rows() if row.header[0] == "parameter"]
    in_own_table = {(row.tool, name) for row, names in found for name in names}
    for row, names in found:
        for tool in [tools()[row.tool]] if row.tool else tools().values():
            definitions = [d for name in names if (d := parameter(tool, name))]
            if definitions and (row.tool or (tool.name(), names[0]) not in in_own_table):
                yield row, tool, definitions


@functools.cache
def documented_values():
    """Return {tool: {(parameter, value)}}, with each value as it would be typed in a shell."""
    found = defaultdict(set)
    for source in (_of_the_provider, _of_parameter_tables, _of_value_tables, _of_sentences):
        for tool, name, value in source():
            found[tool.name()].add((name, value))
    return found


def plain_number(text):
    return text.replace(",", "") if re.fullmatch(_NUMBER, text) else None


def _of_the_provider():
    """Each option of a choice, both states of a flag, and what a parameter's help names."""
    for tool in tools().values():
        for definition in tool.parameterDefinitions():
            kind, hint, values = definition.type(), definition.help(), []
            if kind == "enum":
                values = definition.options()
            elif kind == "boolean":
                values = ["true", "false"]
            elif kind in _TAKE_WORDS and (listed := re.match(r"([a-z][\w-]*,? )+(?=or )", hint)):
                values = listed[0].replace(",", "").split()
            elif kind == "string":
                examples = re.findall(r'[Ss]uch as (?:"(.+?)"|(\S+?)\.(?:\s|$))', hint)
                values = map("".join, examples)
            yield from ((tool, definition.name(), value) for value in values)


def _literals(text):
    """Return the code spans that are values: no tool, parameter, suffix or kind of thing."""
    found = re.findall(r"`([^`]+)`( (?:file|field|column))?", text)
    return [
        span
        for span, kind in found
        if not (kind or span in TOOL_NAMES or UPPER_CASE.fullmatch(span) or span[0] in ".…")
    ]


def _of_parameter_tables():
    """Words go to the row's first parameter that takes words, and limits to its first number."""
    for row, tool, definitions in parameter_rows():
        worded = [d for d in definitions if d.type() in _TAKE_WORDS]
        rasters = [d for d in definitions if d.type() in ("raster", "multilayer")]
        for value in _literals(" ".join(row.cells[1:])):
            offering = [d for d in worded if d.type() == "enum" and value in d.options()]
            takers = offering + worded + (rasters if ":" in value else [])
            yield from ((tool, d.name(), value) for d in takers[:1])
        numbers = [d for d in definitions if d.type() == "number"]
        for definition, meaning in zip(numbers[:1], row.cells[1:2], strict=False):
            for limits in re.findall(rf"({_NUMBER}|up) to ({_NUMBER})(?! ?[\w%.]*px)", meaning):
                values = filter(None, (plain_number(limit.rstrip(",")) for limit in limits))
                yield from ((tool, definition.name(), value) for value in values)


def _of_value_tables():
    """A table headed by a parameter lists its values."""
    for row in rows():
        for name in spans(row.header[0]):
            for tool in row.tools_with(name):
                yield from ((tool, name, value) for value in _literals(row.cells[0]))


def _of_sentences():
    """Values given as "`NAME`, such as `value`" or as `NAME=value`."""
    for page in PAGES:
        for name, value in re.findall(r"`([A-Z_]+)(?:`, such as `|=)([^`]+)`", prose(page)):
            yield from ((tool, name, value) for tool in tools().values() if parameter(tool, name))

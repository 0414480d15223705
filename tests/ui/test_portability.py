import ast
import json
import re
import subprocess
import sys
from pathlib import Path

from landsift.devtools import ROOT

IN_QGIS = [file for folder in ("algorithms", "ui") for file in (ROOT / folder).rglob("*.py")]


def test_every_qt_name_exists_in_qt6(tmp_path):
    (old := tmp_path / "old.py").write_text("from qgis.PyQt.QtCore import Qt\nQt.AlignLeft")
    command = [sys.executable, Path(__file__).with_name("qt6_names.py"), old, *IN_QGIS]
    assert subprocess.check_output(command, text=True) == "old.py Qt.AlignLeft\n"


def test_the_chinese_translation_is_whole_and_keeps_its_placeholders():
    nodes = (node for file in IN_QGIS for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    texts = {
        n.args[0].value
        for n in nodes
        if isinstance(n, ast.Call) and getattr(n.func, "id", "") == "tr"
    }
    strings = json.loads((ROOT / "ui" / "i18n" / "zh_Hans.json").read_text("utf-8"))["strings"]
    assert set(strings) == texts
    for text, translation in strings.items():
        assert re.findall(r"\{.*?\}", text) == re.findall(r"\{.*?\}", translation), text

"""Print each Qt name in the given files that PyQt6 lacks. It cannot share a process with PyQt5."""

import ast
import importlib
import sys
from pathlib import Path


def dotted(node):
    if isinstance(node, ast.Attribute):
        return [*dotted(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]


for path in sys.argv[1:]:
    nodes, known = list(ast.walk(ast.parse(Path(path).read_text("utf-8")))), {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.PyQt."):
            module = importlib.import_module(node.module.replace("qgis.PyQt", "PyQt6"))
            known |= {alias.name: module for alias in node.names}
    for first, *rest in {tuple(dotted(node)) for node in nodes}:
        if found := known.get(first):
            for name in (first, *rest):
                if (found := getattr(found, name, None)) is None:
                    print(Path(path).name, ".".join((first, *rest)))
                    break

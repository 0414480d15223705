"""Start a worker, importing the plugin's folder as `landsift` whatever its name."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    entry = Path(__file__).resolve().parents[1] / "__init__.py"
    specification = importlib.util.spec_from_file_location("landsift", entry)
    if specification and specification.loader:
        package = sys.modules["landsift"] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(package)
        importlib.import_module("landsift.engine.worker").serve(Path(sys.argv[1]))

"""The Python API. Its functions are also the jobs that the worker runs for QGIS.

`api.pyi` lists them. Each is imported on first use, as all together take longer than a small job.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__package__, __file__)

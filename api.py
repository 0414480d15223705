"""The Python API. These functions are also the jobs that the worker runs for QGIS."""

from .errors import Cancelled, LandSiftError
from .models.index.build import build_index, preview_index
from .models.index.store import close_indexes
from .models.search.heatmap import write_heatmap
from .models.search.similar import prepare_search, search_similar
from .models.search.thumbnails import render_thumbnails
from .options.encoder import EncoderOptions
from .options.grid import GridOptions
from .options.inputs import RasterInput, Region
from .options.search import IndexOptions, Query

__all__ = [
    "Cancelled",
    "EncoderOptions",
    "GridOptions",
    "IndexOptions",
    "LandSiftError",
    "Query",
    "RasterInput",
    "Region",
    "build_index",
    "close_indexes",
    "prepare_search",
    "preview_index",
    "render_thumbnails",
    "search_similar",
    "write_heatmap",
]

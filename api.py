"""The Python API. These functions are also the jobs that the worker runs for QGIS."""

from .errors import Cancelled, LandSiftError
from .models.index.build import build_index, preview_index
from .models.index.store import close_indexes
from .models.landcover.accuracy import assess_accuracy
from .models.landcover.points import draw_points
from .models.landcover.steps import (
    classify_pixels,
    detect_change,
    filter_samples,
    prepare_image,
    refine_landcover,
    transfer_samples,
)
from .models.landcover.update import update_landcover
from .models.search.heatmap import write_heatmap
from .models.search.similar import prepare_search, search_similar
from .models.search.thumbnails import render_thumbnails
from .options.encoder import EncoderOptions
from .options.grid import GridOptions
from .options.inputs import ImageInput, LabelledRegions, RasterInput, Region
from .options.landcover import (
    ClassifyOptions,
    FilterOptions,
    RefineOptions,
    UpdateOptions,
    UpdateOutputs,
)
from .options.search import IndexOptions, Query

__all__ = [
    "Cancelled",
    "ClassifyOptions",
    "EncoderOptions",
    "FilterOptions",
    "GridOptions",
    "ImageInput",
    "IndexOptions",
    "LabelledRegions",
    "LandSiftError",
    "Query",
    "RasterInput",
    "RefineOptions",
    "Region",
    "UpdateOptions",
    "UpdateOutputs",
    "assess_accuracy",
    "build_index",
    "classify_pixels",
    "close_indexes",
    "detect_change",
    "draw_points",
    "filter_samples",
    "prepare_image",
    "prepare_search",
    "preview_index",
    "refine_landcover",
    "render_thumbnails",
    "search_similar",
    "transfer_samples",
    "update_landcover",
    "write_heatmap",
]

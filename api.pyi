from .errors import Cancelled, LandSiftError
from .imagery.sources.describe import locate_raster
from .imagery.sources.drawn import join_blocks
from .models.briefing.report import report_impact
from .models.diagnostics import describe_worker
from .models.features.classify import classify_features
from .models.federated.aggregate import aggregate_models
from .models.federated.inspection import inspect_models
from .models.federated.local import train_local_model
from .models.federated.simulation import simulate_federation
from .models.fewshot.anomalies import find_anomalies
from .models.fewshot.classify import classify_few_shot, preview_few_shot
from .models.fewshot.describe import describe_classes
from .models.fewshot.training import train_few_shot
from .models.guard import check_outputs
from .models.index.build import build_index, preview_index
from .models.index.store import close_indexes
from .models.index.update import update_index
from .models.landcover.accuracy import assess_accuracy
from .models.landcover.patch import patch_at
from .models.landcover.points import draw_points
from .models.landcover.polygon_map import rasterize_map
from .models.landcover.steps import (
    classify_pixels,
    detect_change,
    filter_samples,
    prepare_image,
    refine_landcover,
    transfer_samples,
)
from .models.landcover.strata import measure_strata
from .models.landcover.update import update_landcover
from .models.objects.find import find_objects
from .models.outlines.preview import preview_outlines
from .models.outlines.segment import segment_few_shot
from .models.scenes.classify import classify_scenes
from .models.search.evaluation import evaluate_retrieval
from .models.search.hash_training import train_hash
from .models.search.heatmap import write_heatmap
from .models.search.similar import prepare_search, search_similar
from .models.search.thumbnails import render_thumbnails
from .options.assessment import AssessmentTables, Precision, ReferenceSample
from .options.briefing import (
    BriefingInputs,
    BriefingOptions,
    BriefingOutputs,
    VectorClasses,
    VectorInput,
)
from .options.encoder import EncoderOptions
from .options.features import FeatureOptions, PackedShapes
from .options.federated import AggregateOptions, GraphOptions, LocalOptions, SimulationOptions
from .options.fewshot import Endpoint, EpisodeOptions, FewShotOptions
from .options.grid import GridOptions
from .options.inputs import ImageInput, LabelledRegions, RasterInput, Region
from .options.landcover import (
    ClassifyOptions,
    FilterOptions,
    RefineOptions,
    UpdateOptions,
    UpdateOutputs,
)
from .options.objects import ObjectOptions
from .options.outlines import ExamplesElsewhere, OutlineOptions, OutlineOutputs, OutlineScene
from .options.scenes import Examples, SceneInput
from .options.search import EvaluationOptions, HashOptions, IndexOptions, Query

__all__ = [
    "AggregateOptions",
    "AssessmentTables",
    "BriefingInputs",
    "BriefingOptions",
    "BriefingOutputs",
    "Cancelled",
    "ClassifyOptions",
    "EncoderOptions",
    "Endpoint",
    "EpisodeOptions",
    "EvaluationOptions",
    "Examples",
    "ExamplesElsewhere",
    "FeatureOptions",
    "FewShotOptions",
    "FilterOptions",
    "GraphOptions",
    "GridOptions",
    "HashOptions",
    "ImageInput",
    "IndexOptions",
    "LabelledRegions",
    "LandSiftError",
    "LocalOptions",
    "ObjectOptions",
    "OutlineOptions",
    "OutlineOutputs",
    "OutlineScene",
    "PackedShapes",
    "Precision",
    "Query",
    "RasterInput",
    "ReferenceSample",
    "RefineOptions",
    "Region",
    "SceneInput",
    "SimulationOptions",
    "UpdateOptions",
    "UpdateOutputs",
    "VectorClasses",
    "VectorInput",
    "aggregate_models",
    "assess_accuracy",
    "build_index",
    "check_outputs",
    "classify_features",
    "classify_few_shot",
    "classify_pixels",
    "classify_scenes",
    "close_indexes",
    "describe_classes",
    "describe_worker",
    "detect_change",
    "draw_points",
    "evaluate_retrieval",
    "filter_samples",
    "find_anomalies",
    "find_objects",
    "inspect_models",
    "join_blocks",
    "locate_raster",
    "measure_strata",
    "patch_at",
    "prepare_image",
    "prepare_search",
    "preview_few_shot",
    "preview_index",
    "preview_outlines",
    "rasterize_map",
    "refine_landcover",
    "render_thumbnails",
    "report_impact",
    "search_similar",
    "segment_few_shot",
    "simulate_federation",
    "train_few_shot",
    "train_hash",
    "train_local_model",
    "transfer_samples",
    "update_index",
    "update_landcover",
    "write_heatmap",
]

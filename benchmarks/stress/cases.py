"""What is asked of each tool."""

from pathlib import Path

# Each with its function in `docks.py`.
DOCKS = {
    "search dock: similar places": "search",
    "search dock: finding roofs": "find_roofs",
    "search dock: 20,000 modelled objects": "count_objects",
    "land-cover dock": "land_cover",
    "disaster dock: outlines": "outlines",
    "disaster dock: buildings and their briefing": "buildings",
    "disaster dock: tiles": "tiles",
    "federation dock": "federation",
}
START = "the plugin's start"


def cases(given: Path, out: Path, scale: int, chat: str = "") -> dict[str, tuple[str, dict]]:
    """Return a tool and its parameters for each name."""
    grid, index = {"TILE_SIZE": 256, "OVERLAP": 0, "LEVELS": 1}, {"OUTPUT": out / "a.landsift"}
    polygons, raster = {"OUTPUT": out / "a.gpkg"}, {"OUTPUT": out / "a.tif"}
    model, report = {"OUTPUT": out / "a.safetensors"}, {"REPORT": out / "a.html"}
    points, chips = {"EXAMPLES": given / "examples.geojson"}, {"EXAMPLES_FOLDER": given / "chips"}
    fine, scenes = {"INDEX": given / "fine.landsift", "TILE_SIZE": 28}, out / "scenes.landsift"
    old, early, late = (given / f"{name}.tif" for name in ("map", "early", "late"))
    legend, classifier = (
        {"LEGEND_TABLE": given / "legend.csv"},
        {"MODEL": given / "global.safetensors"},
    )
    disaster = {"INPUT": given / "after.tif", "BEFORE": given / "before.tif"}
    marks, clicks = {"EXAMPLES": given / "marks.gpkg"}, {"EXAMPLES": given / "clicks.gpkg"}
    briefing = {"INPUT": late, "BEFORE": early, "ZONES": given / "zones.gpkg"}
    briefing |= {**report, "PDF": out / "a.pdf"}
    found = {
        "buildindex: untiled TIFF": {"INPUT": [given / "untiled.tif"], **grid, **index},
        "buildindex: JPEG 2000": {"INPUT": [given / "mosaic.jp2"], **grid, **index},
        "buildindex: VRT of 480 / 4,800 files": {"INPUT": [given / "parts.vrt"], **grid, **index},
        "buildindex: 480 / 4,800 unchanged scenes": {
            "FOLDER": given / "parts",
            **grid,
            "TILE_SIZE": 128,
            "OUTPUT": scenes,
        },
        "updateindex: one more among them": {
            "INDEX": scenes,
            "FOLDER": given / "parts",
            "INPUT": [next(iter(sorted(given.glob("chips/*/*"))), "")],
        },
        "searchsimilar: 100 / 1,000 examples, on the VRT": {
            "INDEX": given / "vrt.landsift",
            **points,
            "EACH": True,
            "COUNT": 10,
            **polygons,
        },
        "searchsimilar: 10,000 / 100,000 polygons": {
            "INDEX": fine["INDEX"],
            "TEXT": "forest",
            "COUNT": 10_000 * scale,
            **polygons,
            "HEATMAP": out / "a.tif",
        },
        "trainhash: 120 / 1,200 chips": {**chips, **model},
        "evaluateretrieval": {**chips, **report},
        "fewshotclassify: 100 / 1,000 examples, in degrees": {
            "INPUT": given / "degrees.tif",
            **points,
            **grid,
            **polygons,
        },
        "findobjects: roofs on 0.5 / 5 Mpx": {
            "INPUT": disaster["BEFORE"],
            "EXAMPLES": given / "boxes.gpkg",
            **polygons,
        },
        "fewshotsegment: two dates of 0.5 / 5 Mpx, with the encoder": {
            **disaster,
            **marks,
            **raster,
            "POLYGONS": out / "a.gpkg",
        },
        "fewshotsegment: 6 / 60 Mpx, by spectra": {"INPUT": late, **clicks, **raster},
        "classifyfeatures: buildings on two dates of 0.5 / 5 Mpx": {
            **disaster,
            "FEATURES": given / "buildings.gpkg",
            **marks,
            **polygons,
        },
        "classifyfeatures: 5,000 / 50,000 parcels, by spectra": {
            "INPUT": late,
            "FEATURES": given / "parcels.gpkg",
            **clicks,
            **polygons,
        },
        "reportimpact: 6 / 60 Mpx in degrees, with those parcels": {
            "MAP": old,
            "ASSETS": [given / "parcels.gpkg"],
            **briefing,
        },
        "reportimpact: the parcels as the map": {"MAP": given / "parcels.gpkg", **briefing},
        "findanomalies: JPEG 2000, reprojected before": {
            "INPUT": given / "mosaic.jp2",
            "BEFORE": given / "degrees.tif",
            **grid,
            **polygons,
            "HEATMAP": out / "a.tif",
        },
        "classifyscenes: 10,000 / 100,000 polygons": {**fine, **classifier, **polygons},
        "classifyscenes: 480 / 4,800 scenes": {"INDEX": scenes, **classifier, **polygons},
        "trainfewshot": {**chips, **model, "EPISODES": 20, "TEST_EPISODES": 20},
        "describeclasses: 100 / 1,000 names": {
            "CLASSES": ",".join(f"class {number}" for number in range(100 * scale)),
            "ENDPOINT": chat,
            "MODEL": "instant",
            "OUTPUT": out / "a.csv",
        },
        "trainlocalmodel: 100 / 1,000 examples": {
            "INPUT": given / "parts.vrt",
            **points,
            "TILE_SIZE": 256,
            **model,
        },
        "aggregatemodels: 10 / 100 files": {
            "MODELS": sorted(given.glob("sites/*")),
            **model,
            **report,
        },
        "simulatefederation": {**chips, **model, **report},
        "prepareimage: 6 / 60 Mpx, untiled": {"INPUT": [late], **raster},
        "refinelandcover: the map in degrees": {"MAP": old, "IMAGE": early, **legend, **raster},
        "filtersamples": {"MAP": old, "IMAGE": early, **raster},
        "detectchange": {"BEFORE": early, "AFTER": late, **raster, "MAGNITUDE": out / "b.tif"},
        "transfersamples": {"SAMPLES": old, "CHANGE": given / "change.tif", **raster},
        "classifypixels": {"SAMPLES": old, "IMAGE": late, **raster},
        "updatelandcover": {
            "MAP": old,
            "BEFORE": early,
            "AFTER": late,
            **legend,
            **raster,
            "CONFIDENCE": out / "b.tif",
            **report,
        },
        "samplereference: 10,000 / 100,000 points": {"MAP": old, "COUNT": 1500 * scale, **polygons},
        "assessaccuracy: with those": {
            "MAP": old,
            "REFERENCE": given / "reference.geojson",
            "CLASS_FIELD": "class",
            **report,
        },
    }
    return {name: (name.partition(":")[0], values) for name, values in found.items()}

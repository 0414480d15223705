"""The files and the layers of the example, on which the manual's tutorials run."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from qgis.core import (
    QgsBilinearRasterResampler,
    QgsCoordinateReferenceSystem,
    QgsDatumTransform,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..engine import samples
from ..engine.samples import AERIAL, LAND_COVER, LANDSAT
from .saved_choices import PROJECT_SCOPE

LEGEND = "raleigh-legend.csv"
# The picture comes without its place. This is the corner of the square kilometre that holds it.
_CRS, _LEFT, _TOP, _PIXEL = "EPSG:32612", 528_000, 4_979_000, 0.1
_TRUE_COLOUR = (3, 2, 1)


def write_files(folder: Path, download: samples.Download) -> None:
    """Download the imagery, and write beside it what it does not say. The user's edits stay."""
    for imagery in (samples.YELLOWSTONE, samples.RALEIGH):
        imagery.save(folder, download)
    place = f"<SRS>{_CRS}</SRS><GeoTransform>{_LEFT},{_PIXEL},0,{_TOP},0,{-_PIXEL}</GeoTransform>"
    bands = "".join(
        f'<PAMRasterBand band="{number}"><Description>{role}</Description></PAMRasterBand>'
        for number, role in enumerate(samples.LANDSAT_ROLES, 1)
    )
    texts = {
        f"{AERIAL}.aux.xml": f"<PAMDataset>{place}</PAMDataset>",
        f"{LANDSAT}.aux.xml": f"<PAMDataset>{bands}</PAMDataset>",
        LEGEND: samples.RALEIGH_LEGEND,
        **{f"{site}.geojson": _points(classes) for site, classes in samples.SITE_POINTS.items()},
    }
    for name, text in texts.items():
        if not (folder / name).exists():
            (folder / name).write_text(text, "utf-8")


def write_project(path: Path) -> None:
    """Write a project of the files beside it. Each raster's id is kept under its file's name."""
    folder, project, layers = path.parent, QgsProject(), dict[str, QgsMapLayer]()
    for name, title, imagery in (
        (LAND_COVER, "Raleigh map 1996", samples.RALEIGH),
        (LANDSAT, "Raleigh 2000", samples.RALEIGH),
        (AERIAL, "Yellowstone", samples.YELLOWSTONE),
    ):
        layers[name] = layer = QgsRasterLayer(str(folder / name), title)
        layer.serverProperties().setAttribution(imagery.credit)
    for site in reversed(samples.SITE_POINTS):
        layers[site] = QgsVectorLayer(str(folder / f"{site}.geojson"), f"Examples {site}")
    _style(layers[LANDSAT], layers[LAND_COVER])
    layers[AERIAL].resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
    _use_web_mercator(project, layers.values())
    for name, layer in layers.items():
        node = project.layerTreeRoot().insertLayer(0, project.addMapLayer(layer, False))
        node.setExpanded(False)
        node.setItemVisibilityChecked(name in (AERIAL, LANDSAT))
        project.writeEntry(PROJECT_SCOPE, _key(name), layer.id())
    project.write(str(path))


def sample_layer(name: str) -> QgsMapLayer | None:
    """Return the layer of one of the example's files, if the open project is the example."""
    project = QgsProject.instance()
    return project.mapLayer(project.readEntry(PROJECT_SCOPE, _key(name))[0])


def _key(name: str) -> str:
    return f"example/{Path(name).stem}"


def _use_web_mercator(project: QgsProject, layers: Iterable[QgsMapLayer]) -> None:
    """Take QGIS's first datum transformation, or it would open by asking a newcomer for one."""
    crs = QgsCoordinateReferenceSystem("EPSG:3857")
    context = project.transformContext()
    for layer in layers:
        usable = (o for o in QgsDatumTransform.operations(layer.crs(), crs) if o.isAvailable)
        context.addCoordinateOperation(layer.crs(), crs, next((o.proj for o in usable), ""))
    project.setTransformContext(context)
    project.setCrs(crs)


def _style(image: QgsRasterLayer, old_map: QgsRasterLayer) -> None:
    image.setRenderer(QgsMultiBandColorRenderer(image.dataProvider(), *_TRUE_COLOUR))
    image.setDefaultContrastEnhancement()
    classes = [
        QgsPalettedRasterRenderer.Class(int(row["code"]), QColor(row["colour"]), row["name"])
        for row in csv.DictReader(io.StringIO(samples.RALEIGH_LEGEND))
    ]
    old_map.setRenderer(QgsPalettedRasterRenderer(old_map.dataProvider(), 1, classes))


def _points(classes: Mapping[str, list[tuple[int, int]]]) -> str:
    features = [
        {
            "type": "Feature",
            "properties": {"class": name},
            "geometry": {"type": "Point", "coordinates": (_LEFT + x * _PIXEL, _TOP - y * _PIXEL)},
        }
        for name, pixels in classes.items()
        for x, y in pixels
    ]
    crs = {"type": "name", "properties": {"name": _CRS}}
    return json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})

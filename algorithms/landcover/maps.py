"""A land-cover map as QGIS has it: with the band, the field and the class names of its style."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsFeatureSource,
    QgsPalettedRasterRenderer,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)

from ...errors import LandSiftError
from ...options.inputs import RasterInput
from ...options.results import MapClass
from ..drawn_layer import needs_drawing
from ..host import tr
from ..inputs import class_name, raster_input

# CORINE's code_18, GDAL's and Esri's fields of a polygonised raster, and the plain names.
_CLASS_FIELD = re.compile(
    r"(clc_?)?code(_?\d\d)?|class(_?(id|code))?|gridcode|dn|value|label|lc|lulc"
)
_ROW_NUMBER = re.compile(r"(ogc_)?fid|(object)?id|(shape_)?(area|leng(th)?)(_ha)?")


def shown_map(layer: QgsRasterLayer) -> RasterInput:
    """A style of classes tells their names, and which of several bands is the map."""
    renderer, entries = layer.renderer(), []
    if isinstance(renderer, QgsPalettedRasterRenderer):
        entries = renderer.classes()
    elif isinstance(renderer, QgsSingleBandPseudoColorRenderer) and renderer.shader():
        ramp = renderer.shader().rasterShaderFunction()
        if ramp.colorRampType() != Qgis.ShaderInterpolationMethod.Linear:
            entries = ramp.colorRampItemList()
    bands = renderer.usesBands() if renderer else []
    is_chosen = layer.bandCount() > 1 and len(bands) == 1 and (entries or bands != [1])
    classes = tuple(
        MapClass(int(entry.value), entry.label.strip(), entry.color.name())
        for entry in entries
        if float(entry.value).is_integer()
    )
    given = RasterInput("") if needs_drawing(layer) else raster_input(layer)
    return replace(given, variable=str(bands[0]) if is_chosen else "", classes=classes)


def with_saved_style(file: RasterInput) -> RasterInput:
    """Add the classes of a style or an attribute table that was saved with a file."""
    sidecars = (f"{os.path.splitext(file.path)[0]}.qml", f"{file.path}.vat.dbf")
    if file.classes or not (any(map(os.path.isfile, sidecars)) or _has_table(file.path)):
        return file
    layer = QgsRasterLayer(file.path)
    styled = shown_map(layer) if layer.isValid() else file
    return replace(file, variable=file.variable or styled.variable, classes=styled.classes)


def _has_table(path: str) -> bool:
    """Ask the provider alone, since a layer would compute statistics and save them."""
    if not path.lower().endswith((".tif", ".tiff", ".img")) or not os.path.isfile(path):
        return False
    provider = QgsProviderRegistry.instance().createProvider("gdal", path)
    return bool(provider and provider.isValid() and provider.readNativeAttributeTable()[0])


def styled_classes(layer: QgsVectorLayer) -> tuple[str, tuple[MapClass, ...]]:
    """Return the field by which polygons are categorised, or "", and the categories of codes."""
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return "", ()
    field = renderer.classAttribute().strip('"')
    classes = tuple(
        MapClass(int(code), category.label(), category.symbol().color().name())
        for category in renderer.categories()
        if (code := class_name(category.value())).isdecimal()
    )
    return (field, classes) if layer.fields().lookupField(field) >= 0 else ("", ())


def class_field(polygons: QgsFeatureSource) -> str:
    """Return the field that plainly holds the class."""
    names = polygons.fields().names()
    for candidates in (
        [name for name in names if _CLASS_FIELD.fullmatch(name.lower())],
        [name for name in names if not _ROW_NUMBER.fullmatch(name.lower())],
    ):
        if len(candidates) == 1:
            return str(candidates[0])
    message = tr('The map "{}" has the fields {}; give the one with its classes (MAP_FIELD).')
    raise LandSiftError(message.format(polygons.sourceName(), ", ".join(names)))

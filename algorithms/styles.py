"""How results look on the map, whether a tool or a dock made them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import ClassVar

from qgis.core import (
    Qgis,
    QgsBasicNumericFormat,
    QgsCategorizedSymbolRenderer,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsLineSymbol,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsPalLayerSettings,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProperty,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ..options.colours import class_colours
from ..options.results import ClassArea, Heatmap, Written
from ..options.scenes import NORMAL, OTHER
from .host import tr

HIT_COLOUR = "#00e5ff"
# Under a half, so that the imagery stays readable beneath the classes.
_CLASS_OPACITY = 0.45
# Placing thousands of labels takes QGIS minutes, and they could not be read.
_MAX_LABELS = 500
# The background class covers most of a scene, so it is only just visible.
_BACKGROUND_OPACITY = 0.12


def style_hits(layer: QgsVectorLayer) -> None:
    """Draw outlines only, labelled with their rank and bolder for the best."""
    symbol = QgsFillSymbol.createSimple({"style": "no", "outline_color": HIT_COLOUR})
    width = QgsProperty.fromExpression('scale_linear("rank", 1, 30, 0.9, 0.35)')
    symbol.symbolLayer(0).setDataDefinedProperty(QgsSymbolLayer.Property.StrokeWidth, width)
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))
    _label(layer, "rank", Qgis.LabelPlacement.OutsidePolygons)


def style_nodes(layer: QgsVectorLayer) -> None:
    layer.renderer().setSymbol(QgsMarkerSymbol.createSimple({"color": "#e8710a", "size": "6"}))
    _label(layer, "client", Qgis.LabelPlacement.OverPoint)


def style_links(layer: QgsVectorLayer) -> None:
    layer.renderer().setSymbol(QgsLineSymbol.createSimple({"color": "#4a90d9", "width": "0.5"}))


def _label(layer: QgsVectorLayer, field: str, placement: Qgis.LabelPlacement) -> None:
    text = QgsTextFormat()
    text.setColor(QColor("white"))
    text.setSize(9)
    text.setForcedBold(True)
    text.buffer().setEnabled(True)
    text.buffer().setColor(QColor("black"))
    text.buffer().setSize(0.7)
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.isExpression = f'if("{field}" <= {_MAX_LABELS}, "{field}", NULL)', True
    labels.obstacleSettings().setIsObstacle(False)
    labels.thinningSettings().setLimitNumberLabelsEnabled(True)
    labels.thinningSettings().setMaximumNumberLabels(_MAX_LABELS)
    labels.placement = placement
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def style_heatmap(layer: QgsRasterLayer, heatmap: Heatmap) -> None:
    """Colour from transparent at `heatmap.low` to bright yellow at `heatmap.high`."""
    stops = [
        QgsGradientStop(0.4, QColor(188, 55, 84, 110)),
        QgsGradientStop(0.75, QColor(249, 142, 9, 160)),
    ]
    ramp = QgsGradientColorRamp(QColor(87, 16, 110, 0), QColor(252, 255, 164, 190), False, stops)
    _style_ramp(layer, ramp, heatmap.low, max(heatmap.high, heatmap.low + 1e-3))


def style_written(layer: QgsRasterLayer, written: Written, name: str) -> None:
    """Show a map by its classes, confidence from dark to bright, and an image in true colour."""
    provider, bands = layer.dataProvider(), range(1, layer.bandCount() + 1)
    numbers = {layer.bandName(band).rpartition(": ")[2]: band for band in bands}
    if classes := written.classes[name]:
        entries = [
            QgsPalettedRasterRenderer.Class(c.code, QColor(c.colour), legend_text(c.name))
            for c in classes
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(provider, 1, entries))
    elif name == "confidence":
        style_confidence(layer)
    elif {"red", "green", "blue"} <= set(numbers):
        colours = (numbers[colour] for colour in ("red", "green", "blue"))
        layer.setRenderer(QgsMultiBandColorRenderer(provider, *colours))
        layer.setDefaultContrastEnhancement()


def style_confidence(layer: QgsRasterLayer) -> None:
    _style_ramp(layer, QgsGradientColorRamp(QColor("#440154"), QColor("#fde725")), 0, 1)


def style_outlines(layer: QgsVectorLayer, classes: Sequence[ClassArea]) -> None:
    """Draw each class's edge in its colour, and leave the imagery inside it visible."""
    categories = []
    for entry in (entry for entry in classes if entry.name not in (NORMAL, OTHER)):
        style = {"style": "no", "outline_color": entry.colour, "outline_width": "0.4"}
        label = legend_text(area_label(entry, in_pixels=True))
        categories.append(QgsRendererCategory(entry.name, QgsFillSymbol.createSimple(style), label))
    layer.setRenderer(QgsCategorizedSymbolRenderer("class", categories))


def style_tiles(layer: QgsVectorLayer, classes: Sequence[ClassArea]) -> None:
    """Colour the tiles by class. The background class starts switched off."""
    categories = []
    for entry in classes:
        symbol = QgsFillSymbol.createSimple({"color": entry.colour, "outline_style": "no"})
        symbol.setOpacity(_CLASS_OPACITY)
        is_shown = entry.name not in (NORMAL, OTHER)
        categories.append(
            QgsRendererCategory(entry.name, symbol, legend_text(area_label(entry)), is_shown)
        )
    layer.setRenderer(QgsCategorizedSymbolRenderer("class", categories))


def style_by_class(layer: QgsVectorLayer) -> None:
    """Colour the polygons of any layer by their field `class`, as the tools' own are."""
    names, categories = (
        sorted(map(str, layer.uniqueValues(layer.fields().lookupField("class")))),
        [],
    )
    for name, colour in zip(names, class_colours(names)):
        symbol = QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"})
        symbol.setOpacity(_CLASS_OPACITY)
        categories.append(QgsRendererCategory(name, symbol, legend_text(name)))
    layer.setRenderer(QgsCategorizedSymbolRenderer("class", categories))


def style_classes(
    layer: QgsRasterLayer, classes: Sequence[ClassArea], in_pixels: bool = True
) -> None:
    """Show a raster whose codes are positions in `classes`, from 1, over the imagery."""
    entries = []
    for code, entry in enumerate(classes, 1):
        colour = QColor(entry.colour)
        colour.setAlphaF(_BACKGROUND_OPACITY if entry.name in (NORMAL, OTHER) else _CLASS_OPACITY)
        entries.append(
            QgsPalettedRasterRenderer.Class(code, colour, legend_text(area_label(entry, in_pixels)))
        )
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))


def legend_text(name: str) -> str:
    """Escape a name for a legend, which would evaluate text between [% and %]."""
    return name.replace("[%", "[\N{ZERO WIDTH SPACE}%")


def area_label(entry: ClassArea, in_pixels: bool = False) -> str:
    if entry.km2 is None:
        text = tr("{} ({:,} pixels)") if in_pixels else tr("{} ({:,} tiles)")
        return text.format(entry.name, entry.tiles)
    amount, unit = (entry.km2, "km²") if entry.km2 >= 1 else (100 * entry.km2, "ha")
    return f"{entry.name} ({amount:,.1f} {unit})"


def _style_ramp(layer: QgsRasterLayer, ramp: QgsGradientColorRamp, low: float, high: float) -> None:
    colours = QgsColorRampShader(low, high, ramp)
    colours.classifyColorRamp()
    numbers, legend = QgsBasicNumericFormat(), QgsColorRampLegendNodeSettings()
    numbers.setNumberDecimalPlaces(2)
    legend.setNumericFormat(numbers)
    colours.setLegendSettings(legend)
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(colours)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)


def style_on_load(
    context: QgsProcessingContext, output: str, style: Callable[[QgsMapLayer], None]
) -> bool:
    """Apply `style` when Processing loads `output` into the project. Tell whether it will."""
    for name in context.layersToLoadOnCompletion():
        if PurePath(name) == PurePath(output):  # QGIS and Python spell Windows paths differently.
            context.layerToLoadOnCompletionDetails(name).setPostProcessor(_Styler(style))
            return True
    return False


class _Styler(QgsProcessingLayerPostProcessorInterface):
    # Processing keeps only the C++ half; were the Python half collected, no style would be set.
    _waiting: ClassVar[set[_Styler]] = set()

    def __init__(self, style: Callable[[QgsMapLayer], None]) -> None:
        super().__init__()
        self._style = style
        self._waiting.add(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._style(layer)
        layer.triggerRepaint()
        self._waiting.discard(self)

"""The rasters of a tool: files as they are, and online layers once they have been fetched."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingParameterExtent,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsRasterLayer,
)

from ..engine.client import Engine
from ..errors import LandSiftError
from ..options.inputs import ImageInput, RasterInput, Region
from .base import Tool
from .drawn_layer import DrawnLayer, drawn_layer
from .guarded import Parameters
from .host import tr
from .inputs import layers_or_paths, raster_input, split_roles
from .raster_parameters import RasterParameter, is_left_to_open

_NOT_PICTURES = ("DEM", "NIGHT_LIGHTS", "MASK", "CHANGE")


class RasterTool(Tool):
    """In `compute`, `rasters` has a local raster for each such parameter that was given."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.rasters: dict[str, RasterInput] = {}
        self._online: dict[str, DrawnLayer] = {}

    def add_raster(self, name: str, label: str, hint: str = "", optional: bool = False) -> None:
        self.add(RasterParameter(name, label, optional=optional), hint)

    def add_mask(self, name: str, label: str, advanced: bool) -> None:
        hint = tr("The provider's quality band, or any raster that is non-zero under cloud.")
        self.add(RasterParameter(name, label, optional=True), hint, advanced)
        self.add(
            QgsProcessingParameterString(
                f"{name}_TYPE", tr("{}: type").format(label), optional=True
            ),
            tr("Only where the mask's name does not say what it is."),
            advanced=True,
        )

    def add_online_options(self, advanced: bool = True) -> None:
        if not self.parameterDefinition("AREA"):
            label = tr("Area of online layers")
            self.add(QgsProcessingParameterExtent("AREA", label, optional=True), advanced=True)
        label, number = tr("Resolution of online layers (m)"), Qgis.ProcessingNumberParameterType
        self.add(
            QgsProcessingParameterNumber("RESOLUTION", label, number.Double, None, True, 0),
            tr("Tiled layers are fetched at the nearest zoom level. They need an area too."),
            advanced,
        )

    def image(self, name: str) -> ImageInput | None:
        return self.required_image(name) if name in self.rasters else None

    def required_image(self, name: str) -> ImageInput:
        """Return a raster with its band roles and its mask. Those of `INPUT` have no prefix."""
        prefix = "" if name == "INPUT" else f"{name}_"
        roles, mask = split_roles(self.text(f"{prefix}ROLES")), self.rasters.get(f"{prefix}MASK")
        return ImageInput((self.rasters[name],), roles, mask)

    def area(self) -> tuple[Region, ...]:
        return self.extent("AREA") if self.parameterDefinition("AREA") else ()

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        for name in (d.name() for d in self.parameterDefinitions() if d.type() == "raster"):
            self.read_raster(name, parameters, context)

    def read_raster(
        self, name: str, parameters: Parameters, context: QgsProcessingContext
    ) -> QgsRasterLayer | str | None:
        raster: Any = next(layers_or_paths(parameters.get(name), context), None)
        if isinstance(raster, str) and not is_left_to_open(raster):
            raster = self.parameterAsRasterLayer(parameters, name, context)
        if raster:
            self.take_raster(name, raster, context)
        return raster

    def take_raster(
        self, name: str, raster: QgsRasterLayer | str, context: QgsProcessingContext
    ) -> None:
        if online := drawn_layer(raster, context):
            self._online[name] = online
        else:
            self.rasters[name] = raster_input(raster)

    def work(self) -> Parameters:
        for name, layer in self._online.items():
            if name.endswith(_NOT_PICTURES) and not layer.has_values:
                message = tr("{} is an online picture, without values; download the data itself.")
                raise LandSiftError(message.format(name))
            self.rasters[name] = self.save(layer, Path(QgsProcessingUtils.tempFolder()), True)
        for name, raster in self.rasters.items():
            if self.parameterDefinition(f"{name}_TYPE"):
                self.rasters[name] = replace(raster, convention=self.text(f"{name}_TYPE"))
        return super().work()

    def save(self, layer: DrawnLayer, parent: Path, with_values: bool) -> RasterInput:
        """Fetch the tool's area of a layer, or else the ground of the first raster that is here."""
        area = self.area()
        metres = self.number("RESOLUTION") if self.parameterDefinition("RESOLUTION") else 0
        if self.rasters and not (area and metres):
            (left, bottom, right, top), crs, pixel = self.jobs.locate_raster(
                next(iter(self.rasters.values()))
            )
            area = area or (Region.box(left, bottom, right, top, crs or None),)
            metres = metres or (0 if layer.has_size else pixel)
        drawing = layer.plan(area, metres)
        folder = parent / layer.name_for(drawing)
        if with_values and layer.has_values:
            return RasterInput(str(layer.copy(drawing, folder, self.feedback)))
        if not (image := folder / "layer.tif").exists():
            layer.fetch(drawing, folder, self.report, self.feedback.isCanceled)
            self.jobs.join_blocks(drawing, folder, image)
        return RasterInput(str(image))

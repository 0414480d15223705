"""The parameters that the land-cover tools share, each declared and read in one place."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtGui import QIcon

from ...options import landcover
from ...options.inputs import ImageInput, RasterInput
from ...options.landcover import ClassifyOptions, FilterOptions, RefineOptions
from ...options.results import Written
from ..base import Parameters, Tool, number_parameter
from ..host import icon, tr
from ..inputs import raster_input, split_roles
from ..styles import style_on_load, style_written


class LandCoverTool(Tool):
    """Subclasses implement `compute`, in which the readers below know the run's parameters."""

    def group(self) -> str:
        return tr("Land cover")

    def groupId(self) -> str:
        return "landcover"

    def icon(self) -> QIcon:
        return icon("landcover")

    def tags(self) -> list[str]:
        return tr("land cover,classification,samples,change,landsat,sentinel").split(",")

    def compute(self) -> Parameters:
        raise NotImplementedError

    def read_layers(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        names = [d.name() for d in self.parameterDefinitions() if d.type() == "raster"]
        layers = {name: self.parameterAsRasterLayer(parameters, name, context) for name in names}
        self.rasters: dict[str, RasterInput] = {
            name: raster_input(layer) for name, layer in layers.items() if layer
        }

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        self.values, self.context, self.feedback = parameters, context, feedback
        self._files: dict[str, str] = {}
        return {**self.compute(), **self._files}

    def write(self, job: str, **arguments: Any) -> Parameters:
        """Run a job that writes rasters, and return them as outputs that will load styled."""
        written: Written = self.run_job(job, self.feedback, **arguments)
        for name, path in written.paths.items():
            style_on_load(self.context, path, partial(style_written, written=written, name=name))
        return {name.upper(): path for name, path in written.paths.items()}

    def text(self, name: str) -> str:
        return str(self.parameterAsString(self.values, name, self.context)).strip()

    def number(self, name: str) -> float:
        return float(self.parameterAsDouble(self.values, name, self.context))

    def choice(self, name: str) -> str:
        return str(self.parameterAsEnumString(self.values, name, self.context))

    def add_raster(self, name: str, label: str, hint: str = "", optional: bool = False) -> None:
        self.add(QgsProcessingParameterRasterLayer(name, label, optional=optional), hint)

    def add_output(
        self, name: str, label: str, optional: bool = False, wanted: bool = False
    ) -> None:
        by_default = wanted or not optional
        self.add(QgsProcessingParameterRasterDestination(name, label, None, optional, by_default))

    def output(self, name: str) -> Path | None:
        path = self.parameterAsOutputLayer(self.values, name, self.context)
        return Path(path) if path else None

    def add_table(self, name: str, label: str) -> None:
        self._add_file(name, label, tr("CSV files (*.csv)"), wanted=False)

    def add_report(self) -> None:
        self._add_file("REPORT", tr("Report"), tr("HTML files (*.html)"), wanted=True)

    def file(self, name: str) -> Path | None:
        if not (path := self.parameterAsFileOutput(self.values, name, self.context)):
            return None
        self._files[name] = path
        return Path(path)

    def add_image(self, name: str, label: str, hint: str = "", optional: bool = False) -> None:
        self.add_raster(name, label, hint, optional)
        self.add_roles_and_mask(f"{name}_", f"{label}: ")

    def add_roles_and_mask(self, prefix: str = "", title: str = "") -> None:
        self.add(
            QgsProcessingParameterString(f"{prefix}ROLES", title + tr("Band roles"), optional=True),
            tr('Where the file does not say, such as "blue,green,red,nir,swir1,swir2,-,fmask".'),
            advanced=bool(prefix),
        )
        self.add(
            QgsProcessingParameterRasterLayer(
                f"{prefix}MASK", title + tr("Cloud mask"), None, True
            ),
            tr("A QA_PIXEL, SCL or Fmask file, or any raster that is non-zero under cloud."),
            advanced=bool(prefix),
        )

    def image(self, name: str) -> ImageInput | None:
        if name not in self.rasters:
            return None
        roles, mask = split_roles(self.text(f"{name}_ROLES")), self.rasters.get(f"{name}_MASK")
        return ImageInput((self.rasters[name],), roles, mask)

    def add_refine_options(self) -> None:
        self.add_choice("LEGEND", tr("Legend of the map"), landcover.LEGENDS, advanced=False)
        self.add(
            QgsProcessingParameterFile("LEGEND_TABLE", tr("Your own legend"), optional=True),
            tr("A CSV table with the columns code and name, and optionally colour and type."),
        )
        self.add_raster("DEM", tr("Elevation in metres (DEM or DSM)"), optional=True)
        self.add_raster("NIGHT_LIGHTS", tr("Night lights"), optional=True)
        self.add(
            QgsProcessingParameterFile("RULES", tr("Your own rules"), optional=True),
            tr("A CSV table with the columns type, feature and expected."),
            advanced=True,
        )

    def refine_options(self) -> RefineOptions:
        legend = self.text("LEGEND_TABLE") or self.choice("LEGEND")
        surfaces = (self.rasters.get(name) for name in ("DEM", "NIGHT_LIGHTS"))
        return RefineOptions(legend, self.text("RULES") or None, *surfaces)

    def add_filter_options(self, advanced: bool) -> None:
        for name, label, allowed in (
            ("JM_THRESHOLD", tr("Least J-M distance (0 to 2)"), landcover.JM_THRESHOLD),
            ("SMALLEST_SUBCLASS", tr("Smallest subclass (%)"), landcover.SMALLEST_SUBCLASS),
        ):
            default = getattr(FilterOptions, name.lower())
            self.add(
                number_parameter(name, label, allowed, default, whole=False), advanced=advanced
            )

    def filter_options(self) -> FilterOptions:
        return FilterOptions(self.number("JM_THRESHOLD"), self.number("SMALLEST_SUBCLASS"))

    def add_classify_options(self, advanced: bool) -> None:
        self.add_choice("CLASSIFIER", tr("Classifier"), landcover.CLASSIFIERS, advanced)
        label, default = tr("Minimum mapping unit (pixels)"), ClassifyOptions.mapping_unit
        self.add(
            number_parameter("MAPPING_UNIT", label, landcover.MAPPING_UNIT, default),
            advanced=advanced,
        )
        self.add(
            QgsProcessingParameterBoolean("RECLASSIFY_ALL", tr("Reclassify every pixel"), False),
            tr("Off, an old label stays unless there is evidence against it."),
            advanced=True,
        )

    def classify_options(self) -> ClassifyOptions:
        everything = self.parameterAsBool(self.values, "RECLASSIFY_ALL", self.context)
        unit = round(self.number("MAPPING_UNIT"))
        return ClassifyOptions(self.choice("CLASSIFIER"), unit, everything)

    def _add_file(self, name: str, label: str, file_filter: str, wanted: bool) -> None:
        self.add(
            QgsProcessingParameterFileDestination(name, label, file_filter, None, True, wanted)
        )

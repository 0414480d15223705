"""The job that turns a class map into a briefing."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.datasets import gdal_settings
from ...imagery.raster import Raster
from ...options.briefing import (
    ROW_MM,
    Briefing,
    BriefingInputs,
    BriefingOptions,
    BriefingOutputs,
    Table,
    VectorClasses,
)
from ...options.inputs import RasterInput
from ...progress import Progress, silent
from ..guard import writes
from ..tables import SharedTable, write_table
from .class_map import ClassMap
from .csv_rows import COLUMNS, RUN_COLUMNS, csv_rows
from .drawing import MAX_SWATCHES, draw
from .impact import Impact
from .page_tables import HEADING_ROWS, MAX_ROWS, page_tables
from .raster_map import RasterMap
from .vector_map import VectorMap
from .web_page import write_web_page
from .wording import compose, left_out, topic

_NO_INPUTS, _DEFAULTS, _NO_OUTPUTS = BriefingInputs(), BriefingOptions(), BriefingOutputs()
# In millimetres. The map grows into the room that the tables leave.
_MAP_HEIGHTS = (108, 160)


@writes("report", "outputs")
def report_impact(
    class_map: RasterInput | VectorClasses,
    report: Path,
    inputs: BriefingInputs = _NO_INPUTS,
    options: BriefingOptions = _DEFAULTS,
    outputs: BriefingOutputs = _NO_OUTPUTS,
    progress: Progress = silent,
) -> Briefing:
    """Write the page as HTML, and return what it shows."""
    combined = SharedTable(outputs.combined, COLUMNS) if outputs.combined else None
    with ExitStack() as opened:
        opened.enter_context(gdal_settings())
        mapped: ClassMap
        if isinstance(class_map, RasterInput):
            mapped = opened.enter_context(RasterMap(class_map, inputs.legend, options, progress))
        else:
            mapped = vector = VectorMap(class_map, inputs, options, progress)
            if inputs.assets and vector.dimensions < 2:
                raise LandSiftError(
                    f'Nothing can lie in the points or lines of "{vector.name}"; '
                    "buffer them, or leave out the assets."
                )
        impact = Impact.of(mapped, inputs, options, progress)
        tables = page_tables(impact)
        progress(0, "Drawing the page")
        listed = {row[0] for row in tables[-1].rows[: tables[-1].shown]}
        images, height = _images(impact), _map_height(tables, mapped.classes.gap)
        drawing = draw(mapped, impact.zones, listed, images, height, progress)
    for note in left_out(impact):
        progress(1, note)
    if outputs.layers:
        drawing.write_layers(outputs.layers)
    briefing = compose(impact, options, drawing.frame, tables)
    rows = csv_rows(impact, options.scene or mapped.name, options.title or topic(impact))
    write_web_page(report, briefing, drawing)
    if outputs.table:
        write_table(outputs.table, COLUMNS, rows)
    if combined and combined.renew(rows, len(RUN_COLUMNS)):
        progress(1, f"The scene's earlier rows in {combined.path.name} were replaced")
    return briefing


def _images(impact: Impact) -> dict[str, Raster]:
    dates = {"Before": impact.before, "After" if impact.before else "Close-up": impact.after}
    return {
        f"{when}: {source.date}" if source.date else when: source.raster
        for when, source in dates.items()
        if source.raster
    }


def _map_height(tables: list[Table], classes: int) -> float:
    spare_rows = MAX_ROWS + HEADING_ROWS - sum(table.shown + HEADING_ROWS for table in tables)
    spare_rows -= min(classes, MAX_SWATCHES) // 3  # The legend's further rows.
    return float(round(min(_MAP_HEIGHTS[0] + ROW_MM * spare_rows, _MAP_HEIGHTS[1])))

"""The briefing as a print layout of ordinary items, which the user can go on to edit."""

from __future__ import annotations

from functools import partial
from itertools import count
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsLayoutItemLabel,
    QgsLayoutItemPicture,
    QgsLayoutSize,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProject,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import QRectF, Qt

from ...options.briefing import (
    CAPTION_MM,
    CHECKED_COLOUR,
    GUTTER_MM,
    INK,
    UNCHECKED_COLOUR,
    WIDTH_MM,
    Briefing,
    MapFrame,
    MapLayers,
    Text,
    shortened,
)
from ..main_thread import MainThread
from .layout_map import add_map
from .layout_table import add_table
from .map_layers import add_hidden_group, attach_layer, open_map_layers
from .pdf import export_pdf
from .sheet import MARGIN, Sheet, font

_A4, _WHITE = (210, 297), "#ffffff"


def print_briefing(
    project: QgsProject | None, briefing: Briefing, files: MapLayers, pdf: Path, main: MainThread
) -> None:
    """Write the PDF, and then add its layout to the project.

    A layout is a graphics scene, which only the main thread may touch. It gets short steps.
    """
    frame, owner = briefing.frame, project or main.call(QgsProject)
    layers = open_map_layers(frame, files, main)
    sheet = main.call(partial(_new_sheet, owner))
    main.call(partial(_add_heading, sheet, briefing))
    main.call(partial(_add_figures, sheet, briefing.figures))
    main.call(partial(_add_photos, sheet, frame))
    map_item = main.call(partial(add_map, sheet, frame, layers))
    for table in briefing.tables:
        main.call(partial(add_table, sheet, table))
    main.call(partial(_add_paragraphs, sheet, briefing.paragraphs))
    export_pdf(map_item, pdf, main)
    for layer in layers:
        main.call(partial(attach_layer, owner, layer))
    main.call(partial(_keep, owner, sheet.layout, layers, briefing.title))


def _new_sheet(project: QgsProject) -> Sheet:
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    return Sheet(layout)


def _keep(
    project: QgsProject, layout: QgsPrintLayout, layers: list[QgsMapLayer], title: str
) -> None:
    """Add the page under a name of its own, since an earlier one may have been edited."""
    manager, title = project.layoutManager(), shortened(title, 60)
    names = (title if number == 1 else f"{title} ({number})" for number in count(1))
    layout.setName(next(name for name in names if not manager.layoutByName(name)))
    add_hidden_group(project, layers, layout.name())
    manager.addLayout(layout)


def _add_paragraphs(sheet: Sheet, paragraphs: list[Text]) -> None:
    sheet.top += 2
    for text in paragraphs:
        sheet.write(text.lead, text, font(7), margins=(0, 0.2))
    # Long credits lengthen the page, which a printer scales, rather than fall off it.
    size = QgsLayoutSize(_A4[0], max(_A4[1], sheet.top + MARGIN / 2))
    sheet.layout.pageCollection().page(0).setPageSize(size)


def _add_heading(sheet: Sheet, briefing: Briefing) -> None:
    status = CHECKED_COLOUR if briefing.is_checked else UNCHECKED_COLOUR
    bands: list[tuple[str, str | Text, QgsTextFormat, str, float]] = [
        ("Title", briefing.title, font(17, _WHITE, bold=True), INK, 1.8),
        ("Subtitle", briefing.subtitle, font(8, _WHITE), INK, 1),
        ("Status", briefing.status, font(8), status, 1.2),
    ]
    for name, text, style, colour, margin in bands:
        sheet.write(name, text, style, margins=(4, margin), background=colour)
        sheet.top -= 0.05  # Or a viewer shows a seam.
    sheet.top += 2.5


def _add_figures(sheet: Sheet, figures: list[Text]) -> None:
    width, top, bottom = WIDTH_MM / len(figures), sheet.top, sheet.top
    lefts = [MARGIN + number * width for number in range(len(figures))]
    for left, figure in zip(lefts, figures):
        sheet.top = top
        sheet.write("Key figure", figure.lead, font(14, INK, bold=True), (left, width), (2.5, 0))
        sheet.write("Caption", figure.body, font(7.5), (left, width), (2.5, 0))
        bottom = max(bottom, sheet.top)
    for left in lefts:
        rule = QgsLayoutItemLabel(sheet.layout)
        sheet.place(rule, "Rule", QRectF(left, top, 0.6, bottom - top), INK)
    sheet.top = bottom + 2.5


def _add_photos(sheet: Sheet, frame: MapFrame) -> None:
    """They stand beside the map, so the sheet's `top` stays."""
    left, width, top = MARGIN + frame.size_mm[0] + GUTTER_MM, frame.photo_width_mm, sheet.top
    step = (frame.size_mm[1] + GUTTER_MM) / max(len(frame.photos), 1)
    for number, photo in enumerate(frame.photos):
        box = QRectF(left, top + number * step, width, step - GUTTER_MM)
        picture = QgsLayoutItemPicture(sheet.layout)
        picture.setResizeMode(QgsLayoutItemPicture.ResizeMode.Stretch)
        picture.setPicturePath(f"base64:{photo.jpeg}", Qgis.PictureFormat.Raster)
        sheet.place(picture, photo.caption, box.adjusted(0, CAPTION_MM, 0, 0))
        text, style = shortened(photo.caption), font(8, _WHITE, bold=True)
        caption = sheet.write("Caption", text, style, margins=(1.5, 0), background=INK)
        caption.setVAlign(Qt.AlignmentFlag.AlignVCenter)
        caption.attemptSetSceneRect(QRectF(left, box.top(), width, CAPTION_MM))
    sheet.top = top

"""The disaster dock's choice of imagery, and of outlines, features or tiles."""

from __future__ import annotations

from qgis.core import Qgis, QgsProject, QgsRasterLayer
from qgis.gui import QgsMapLayerComboBox, QgsSpinBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QWidget

from ..algorithms.disasters.carried_examples import BEFORE_PROPERTY, MASK_PROPERTY
from ..algorithms.host import tr
from ..algorithms.index_location import index_of
from ..algorithms.inputs import raster_input
from ..options.grid import TILE_SIZE, GridOptions
from ..options.inputs import ImageInput
from ..options.outlines import OutlineScene
from ..options.scenes import SCENE_GRID, SceneInput
from .layers import optional_layer_box, shown_bands
from .result_layers import hide_results
from .saved_choices import PROJECT_SCOPE

# How QGIS draws imagery. A palette or a colour ramp is a result or a map.
_IMAGE_RENDERERS = ("multibandcolor", "singlebandgray")
_OUTLINES, _FEATURES, _TILES = range(3)
_KIND_ENTRY, _FEATURES_PROPERTY = (PROJECT_SCOPE, "disasters/kind"), "landsift/features"


class ScenePanel(QWidget):
    """Each image remembers its earlier image, cloud mask and features, also in a saved project."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.is_chosen = False
        self.layers = QgsMapLayerComboBox()
        self.layers.setFilters(Qgis.LayerFilter.RasterLayer)
        self.before, self.mask = optional_layer_box(), optional_layer_box()
        self.kind = QComboBox()
        self.kind.addItems([tr("Outlines"), tr("Buildings or other features"), tr("Tiles")])
        self.features = optional_layer_box()
        kinds = Qgis.LayerFilter
        self.features.setFilters(kinds.PolygonLayer | kinds.LineLayer | kinds.PointLayer)
        self.features.setLayer(None)
        self.tile_size = QgsSpinBox(suffix=tr(" px"), singleStep=32, keyboardTracking=False)
        self.tile_size.setRange(0, TILE_SIZE.high)
        self.tile_size.setSpecialValueText(tr("Suit the image"))
        self._form = form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(tr("Image"), self.layers)
        form.addRow(tr("Before"), self.before)
        form.addRow(tr("Cloud mask"), self.mask)
        form.addRow(tr("Map"), self.kind)
        form.addRow(tr("Features"), self.features)
        form.addRow(tr("Tile size"), self.tile_size)
        self._show_rows()

        self.layers.activated.connect(self._note_choice)
        self.layers.layerChanged.connect(self._switch)
        for box in self._remembered():
            # Not layerChanged, which a box also emits while a project fills it.
            box.currentIndexChanged.connect(self._remember)
        self.kind.currentIndexChanged.connect(self._choose_kind)
        self.tile_size.valueChanged.connect(self.changed)

    @property
    def image(self) -> QgsRasterLayer:
        """None while the project has no raster."""
        return self.layers.currentLayer()

    @property
    def maps_tiles(self) -> bool:
        return bool(self.kind.currentIndex() == _TILES)

    @property
    def maps_features(self) -> bool:
        return bool(self.kind.currentIndex() == _FEATURES)

    @property
    def state(self) -> object:
        """Changes with anything that the user sets here."""
        layers = (box.currentLayer() for box in (self.layers, *self._remembered()))
        ids = [layer and layer.id() for layer in layers]
        return ids, self.kind.currentIndex(), self.tile_size.value()

    def resume(self, image: QgsRasterLayer | None) -> None:
        self.is_chosen = image is not None
        if image is not None:
            self.layers.setLayer(image)
        self.follow_map()
        self._recall()
        kind, _ = QgsProject.instance().readNumEntry(*_KIND_ENTRY, _OUTLINES)
        self.kind.setCurrentIndex(kind)

    def hide_results(self) -> None:
        hide_results(self.layers, *self._remembered())

    def follow_map(self) -> None:
        """Take the image that the user sees, until they choose one or mark examples on it."""
        if self.is_chosen:
            return
        taken = (self.before.currentLayer(), self.mask.currentLayer())
        root = QgsProject.instance().layerTreeRoot()
        for layer in root.layerOrder():
            if (
                isinstance(layer, QgsRasterLayer)
                and layer.providerType() == "gdal"
                and layer.renderer()
                and layer.renderer().type() in _IMAGE_RENDERERS
                and root.findLayer(layer).isVisible()
                and layer not in taken
            ):
                self.layers.setLayer(layer)
                return

    def outline_scene(self) -> OutlineScene:
        before, mask = self.before.currentLayer(), self.mask.currentLayer()
        image = ImageInput((raster_input(self.image),), mask=raster_input(mask) if mask else None)
        return OutlineScene(image, ImageInput((raster_input(before),)) if before else None)

    def tile_scene(self) -> SceneInput:
        """Describe the image, with its search index unless tile size or bands are set."""
        layer, mask, size = self.image, self.mask.currentLayer(), self.tile_size.value()
        index, bands = index_of(layer), shown_bands(layer)
        return SceneInput(
            raster_input(layer, bands),
            str(index) if index.is_file() and not size and not bands else None,
            raster_input(mask) if mask else None,
            grid=GridOptions(size or None, SCENE_GRID.overlap, SCENE_GRID.levels),
        )

    def tool_values(self) -> dict[str, object]:
        """Return the scene as parameters of the tool that exports the same map."""
        values = {"INPUT": self.image, "MASK": self.mask.currentLayer()}
        if self.maps_features:
            values["FEATURES"] = self.features.currentLayer()
        if not self.maps_tiles:
            return {**values, "BEFORE": self.before.currentLayer()}
        scene, bands = self.tile_scene(), ",".join(map(str, shown_bands(self.image) or ()))
        return {**values, "INDEX": scene.index, "BANDS": bands, "TILE_SIZE": scene.grid.tile_size}

    def _note_choice(self) -> None:
        self.is_chosen = True

    def _choose_kind(self) -> None:
        project = QgsProject.instance()
        if project.readNumEntry(*_KIND_ENTRY, _OUTLINES)[0] != self.kind.currentIndex():
            project.writeEntry(*_KIND_ENTRY, self.kind.currentIndex())
        if self.maps_features and not self.features.currentLayer():
            self.features.setCurrentIndex(min(1, self.features.count() - 1))
        self._show_rows()
        self.changed.emit()

    def _remembered(self) -> dict[QgsMapLayerComboBox, str]:
        """Return the boxes whose choice belongs to the image, with the property that holds it."""
        names = (BEFORE_PROPERTY, MASK_PROPERTY, _FEATURES_PROPERTY)
        return dict(zip((self.before, self.mask, self.features), names))

    def _show_rows(self) -> None:
        for widget, is_shown in (
            (self.before, not self.maps_tiles),
            (self.features, self.maps_features),
            (self.tile_size, self.maps_tiles),
        ):
            widget.setVisible(is_shown)
            self._form.labelForField(widget).setVisible(is_shown)

    def _switch(self) -> None:
        self._recall()
        self.changed.emit()

    def _recall(self) -> None:
        for box, name in self._remembered().items():
            key = self.image.customProperty(name, "") if self.image else ""
            if box is self.features and not key and self.image and box.currentLayer():
                # One layer often covers all scenes of an event.
                self.image.setCustomProperty(name, key := box.currentLayer().id())
            box.blockSignals(True)
            box.setLayer(QgsProject.instance().mapLayer(key))
            box.blockSignals(False)

    def _remember(self) -> None:
        for box, name in self._remembered().items():
            if self.image:
                self.image.setCustomProperty(
                    name, box.currentLayer().id() if box.currentLayer() else ""
                )
        self.changed.emit()

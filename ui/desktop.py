"""What LandSift adds to the main window: a toolbar, a menu, the docks and two dialogs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.core import Qgis, QgsApplication
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QDesktopServices, QIcon
from qgis.PyQt.QtWidgets import (
    QFrame,
    QMenu,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.host import icon, tr
from ..algorithms.manual import CONTENTS, SCHEME
from ..algorithms.settings import chosen_python
from ..algorithms.workflow import WORKFLOWS, editable_model
from ..engine.client import Engine
from .disaster_dock import DisasterDock
from .example import ExampleOpener
from .federation_dock import FederationDock
from .landcover_dock import LandCoverDock
from .manual_window import ManualWindow
from .search_dock import SearchDock
from .setup_dialog import SetupDialog
from .temporary_marks import TemporaryMarkRemover

# Long enough to be noticed after QGIS has started. The toolbar offers Set up afterwards.
_SETUP_MESSAGE_SECONDS = 20


class Desktop:
    def __init__(self, iface: QgisInterface, engine: Engine) -> None:
        self._iface, window, canvas = iface, iface.mainWindow(), iface.mapCanvas()
        self.setup = SetupDialog(engine, window)
        self.docks: dict[str, QgsDockWidget] = {
            "search": SearchDock(canvas, engine, window),
            "landcover": LandCoverDock(canvas, engine, window),
            "disasters": DisasterDock(canvas, engine, window),
            "federation": FederationDock(engine, window),
        }
        self._mark_remover = TemporaryMarkRemover(iface.layerTreeView())
        self.manual = ManualWindow(window)
        QDesktopServices.setUrlHandler(SCHEME, self.manual, "open_url")
        self.example = ExampleOpener(
            iface, engine, self.docks, partial(self.manual.open_page, CONTENTS)
        )
        self._toolbar, self._menu = iface.addToolBar("LandSift"), QMenu("LandSift", window)
        self._toolbar.setObjectName("LandSiftToolbar")
        for name, dock in self.docks.items():
            title, (tab, page) = dock.windowTitle(), _tabs_and_tutorials()[name]
            dock.setWindowTitle(tab)
            _frame(dock, partial(self.manual.open_page, page))
            iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
            dock.hide()
            action = dock.toggleViewAction()
            action.setText(title)
            action.setIcon(icon(name))
            action.toggled.connect(partial(self._on_dock_toggled, dock))
            self._toolbar.addAction(action)
            self._menu.addAction(action)
        self._menu.addSeparator()
        self._menu.addAction(tr("Try an example"), self.example.start)
        self._menu.addAction(_help_icon(), tr("Manual"), partial(self.manual.open_page, CONTENTS))
        workflows = self._menu.addMenu(tr("Open a workflow in the modeler"))
        for path in WORKFLOWS:
            workflows.addAction(
                editable_model(path).displayName(), partial(self.open_workflow, path)
            )
        self._toolbar.addAction(self._menu.addAction(icon("setup"), tr("Set up…"), self.setup.show))
        iface.rasterMenu().addMenu(self._menu)
        if not chosen_python():
            self._offer_setup()

    def close(self) -> None:
        self._iface.rasterMenu().removeAction(self._menu.menuAction())
        self._iface.mainWindow().removeToolBar(self._toolbar)
        QDesktopServices.unsetUrlHandler(SCHEME)
        self.setup.runs.cancel()
        self.example.runs.cancel()
        for dock in self.docks.values():
            dock.shut_down()
            self._iface.removeDockWidget(dock)
        for widget in (
            self._menu,
            self._toolbar,
            self.setup,
            self.manual,
            self.example,
            self._mark_remover,
            *self.docks.values(),
        ):
            widget.deleteLater()

    def open_workflow(self, path: Path) -> None:
        from processing.modeler.ModelerDialog import ModelerDialog

        # Without a file, saving asks for one: a plugin update would overwrite the shipped one.
        (model := editable_model(path)).setSourceFilePath("")
        self.modeler = ModelerDialog.create(model)
        self.modeler.show()

    def _on_dock_toggled(self, dock: QgsDockWidget, shown: bool) -> None:
        if not shown:
            return
        window = self._iface.mainWindow()
        # As tabs, each has the window's whole height. Stacked, they outgrow a laptop's screen.
        for other in self.docks.values():
            is_beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
            is_docked = not (other.isHidden() or other.isFloating() or dock.isFloating())
            if (
                other is not dock
                and is_beside
                and is_docked
                and other not in window.tabifiedDockWidgets(dock)
            ):
                window.tabifyDockWidget(other, dock)
                break
        QTimer.singleShot(0, dock.raise_)
        if not chosen_python():
            self.setup.show()

    def _offer_setup(self) -> None:
        bar, button = self._iface.messageBar(), QPushButton(tr("Set up…"))
        message = bar.createMessage("LandSift", tr("One download is needed before the first run."))
        message.layout().addWidget(button)
        button.clicked.connect(self.setup.show)
        bar.pushWidget(message, Qgis.MessageLevel.Info, _SETUP_MESSAGE_SECONDS)


def _tabs_and_tutorials() -> dict[str, tuple[str, str]]:
    """Four tabs must fit a dock's width, so their titles are shorter than the menu's."""
    return {
        "search": (tr("Search"), "tutorial-search.md"),
        "landcover": (tr("Land cover"), "tutorial-landcover.md"),
        "disasters": (tr("Disasters"), "tutorial-disasters.md"),
        "federation": (tr("Sites"), "tutorial-federation.md"),
    }


def _help_icon() -> QIcon:
    return QgsApplication.getThemeIcon("/mActionHelpContents.svg")


def _frame(dock: QgsDockWidget, show_help: Callable[[], None]) -> None:
    """Let a dock's content scroll, so that it cannot outgrow a small screen, and put Help below."""
    page, area = dock.widget(), QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
    area.setWidget(page)
    scroll_bar = area.verticalScrollBar().sizeHint().width()
    area.setMinimumWidth(page.minimumSizeHint().width() + scroll_bar)
    button = QToolButton(icon=_help_icon(), text=tr("Help"), autoRaise=True, objectName="help")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.clicked.connect(lambda: show_help())
    dock.setWidget(QWidget())
    column = QVBoxLayout(dock.widget())
    column.addWidget(area)
    column.addWidget(button, alignment=Qt.AlignmentFlag.AlignRight)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(0)

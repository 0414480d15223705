"""Run by QGIS at start, to open the demo with the search dock showing."""

from qgis.utils import plugins

plugins["landsift"].desktop.docks["search"].show()

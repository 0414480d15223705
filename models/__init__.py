"""The methods, free of Qt and QGIS."""

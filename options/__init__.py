"""What jobs take and return. Standard library only, so that QGIS and the worker share it."""

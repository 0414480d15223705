"""The process boundary: QGIS holds the client, and a worker process does all the computing."""

"""Describe a raster, read it on any pixel grid, cut it into chips, and write results."""

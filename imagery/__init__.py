"""Rasters in and out: opening, stretching, tiling, fingerprinting and safe writing."""

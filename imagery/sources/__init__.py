"""From what the user gave (a file, band files or a product) to a `Raster`."""

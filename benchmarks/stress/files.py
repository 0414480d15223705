"""Write the inputs' images and layers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from osgeo import ogr, osr

CRS, PLACE = "EPSG:32633", Affine(0.5, 0, 400_000, 0, -0.5, 5_500_000)
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}


def write_image(path: Path, pixels: np.ndarray, place: Affine) -> None:
    count, height, width = pixels.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, CRS, place, "uint8", compress="lzw"
    ) as dataset:
        dataset.write(pixels)


def write_shapes(path: Path, shapes: np.ndarray, labels: Sequence, crs: str = "EPSG:4326") -> None:
    """Write shapes of one kind, with the field `class`."""
    (reference := osr.SpatialReference()).SetFromUserInput(crs)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    geometries = [*map(ogr.CreateGeometryFromWkb, shapely.to_wkb(shapes))]
    kind = ogr.OFTString if isinstance(labels[0], str) else ogr.OFTInteger
    with ogr.GetDriverByName(_DRIVERS[path.suffix]).CreateDataSource(path) as file:
        layer = file.CreateLayer(path.stem, reference, geometries[0].GetGeometryType())
        layer.CreateField(ogr.FieldDefn("class", kind))
        layer.StartTransaction()
        for geometry, label in zip(geometries, labels, strict=True):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(geometry)
            feature["class"] = label
            layer.CreateFeature(feature)
        layer.CommitTransaction()

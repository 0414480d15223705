"""Change detection on Taizhou, against its labelled pixels."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from sklearn.metrics import cohen_kappa_score

from ..api import ImageInput, detect_change
from ..options.landcover import CHANGE_METHODS
from .common import data, header, row


def main() -> None:
    site = data("landcover/taizhou")
    changed, unchanged = (
        np.asarray(Image.open(site / f"{name}.bmp").convert("L")) == 255
        for name in ("change", "unchanged")
    )
    header("kappa", "as delivered", "later image one pixel off")
    with tempfile.TemporaryDirectory() as folder:
        output, shifted = Path(folder, "change.tif"), Path(folder, "shifted.tif")
        with rasterio.open(site / "2003TM") as source:
            profile = source.profile | {"driver": "GTiff"}
            with rasterio.open(shifted, "w", **profile) as target:
                target.write(np.roll(source.read(), (1, -1), axis=(1, 2)))
        for method in CHANGE_METHODS:
            kappas = []
            for after in (site / "2003TM", shifted):
                detect_change(ImageInput.of(site / "2000TM"), ImageInput.of(after), output, method)
                with rasterio.open(output) as result:
                    found, labelled = result.read(1) == 1, changed | unchanged
                kappas.append(f"{cohen_kappa_score(changed[labelled], found[labelled]):.3f}")
            row(method, *kappas)

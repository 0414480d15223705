"""The plain way to find objects: peaks of DINOv2's similarity, checked by SAM, in fp32 PyTorch."""

from pathlib import Path

import numpy as np
import rasterio
import shapely
import timm
import torch
from scipy import ndimage
from torch.nn import functional

from ..models.dense import dino
from ..models.encoders.base import IMAGENET_MEAN, IMAGENET_STD
from ..models.encoders.hub import download
from ..models.encoders.identity import find_weights
from ..models.sam import network
from ..models.sam.mask_decoder import MASKS, decode_masks, embed_places, embed_prompts
from ..progress import silent

_PICTURE, _CELLS = 1024, 64
_TIMM_NAMES = (
    ("vision_encoder.backbone", "model"),
    ("projection", "proj"),
    ("layer_norm", "norm"),
    ("proj_in", "fc1"),
    ("proj_out", "fc2"),
)


class PlainSam:
    """timm's Hiera, and LandSift's decoder in PyTorch on all the tokens, as SAM itself does."""

    def __init__(self) -> None:
        path = download(network.NAME, silent, network.PRESET)
        self.weights, state = network.read_weights(path), {}
        for name, weight in self.weights.items():
            for old, new in _TIMM_NAMES:
                name = name.replace(old, new)
            if name.startswith("model."):
                state[name] = torch.tensor(weight)
        self._hiera = timm.create_model(network.PRESET.architecture, features_only=True).eval()
        self._hiera.load_state_dict(state)
        self.decode = network.torch_runner(path, decode_masks, {}, "cpu")

    @torch.inference_mode()
    def encode(self, picture: torch.Tensor) -> np.ndarray:
        """Turn a normalised (1, 3, side, side) picture into (1, cells, 1024) tokens."""

        def layer(name: str, x: torch.Tensor) -> torch.Tensor:
            return torch.conv2d(
                x, *(torch.tensor(self.weights[f"{name}.{p}"]) for p in ("weight", "bias"))
            )

        stages = enumerate(self._hiera(picture)[::-1])
        top, main, fine, finest = (layer(f"vision_encoder.neck.convs.{n}", x) for n, x in stages)
        absent = (
            self.weights["no_memory_embedding"]
            + self.weights["prompt_encoder.no_mask_embed.weight"]
        )
        main = (
            main + functional.interpolate(top, scale_factor=2) + torch.tensor(absent).view(-1, 1, 1)
        )
        side = main.shape[-1]
        parts = [
            main[0].permute(1, 2, 0),
            layer("mask_decoder.conv_s1", fine).view(-1, side, 2, side, 2).permute(1, 3, 2, 4, 0),
            layer("mask_decoder.conv_s0", finest)
            .view(-1, side, 2, 2, side, 2, 2)
            .permute(1, 4, 2, 5, 3, 6, 0),
        ]
        return torch.cat([part.reshape(1, side**2, -1) for part in parts], 2).numpy()

    def mask(self, tokens: np.ndarray, box: np.ndarray) -> np.ndarray:
        """Return (256, 256) for a box in shares of the picture."""
        cells = np.moveaxis(np.indices((_CELLS, _CELLS))[::-1], 0, 2).reshape(1, -1, 2)
        places = embed_places(self.weights, cells + 0.5 - _CELLS / 2)
        queries = embed_prompts(self.weights, _CELLS * (box.reshape(1, 2, 2) - 0.5))
        logits = self.decode(tokens, places, queries)[0].reshape(_CELLS, _CELLS, 2, 2, 2, 2, MASKS)
        return logits[..., 0].transpose(0, 2, 4, 1, 3, 5).reshape(4 * _CELLS, -1) > 0


def normalised(pixels: np.ndarray, size: tuple[int, int]) -> torch.Tensor:
    """`pixels` is (3, rows, columns) bytes."""
    values = (pixels / np.float32(255) - IMAGENET_MEAN[:, None, None]) / IMAGENET_STD[:, None, None]
    return functional.interpolate(torch.tensor(values)[None], size, mode="bilinear", antialias=True)


class PlainFinder:
    def __init__(self) -> None:
        overlay = {"file": str(find_weights(dino.IDENTITY, silent))}
        self._sam = PlainSam()
        self._dino = timm.create_model(
            dino.IDENTITY.architecture, True, pretrained_cfg_overlay=overlay, dynamic_img_size=True
        ).eval()

    def find(self, path: Path, examples: np.ndarray) -> np.ndarray:
        """Return a point in the image's CRS for each object."""
        with rasterio.open(path) as dataset:
            pixels, transform = dataset.read((1, 2, 3)), dataset.transform
        size = np.array(pixels.shape[:0:-1])
        left, bottom, right, top = shapely.bounds(examples).T
        boxes = np.column_stack([*(~transform @ (left, top)), *(~transform @ (right, bottom))])
        side = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).mean()
        peaks = self._peaks(
            pixels, (boxes[:, :2] + boxes[:, 2:]) / 2 / size, min(3 * dino.PATCH / side, 2)
        )
        tokens = self._sam.encode(normalised(pixels, (_PICTURE, _PICTURE)))
        kept = [self._sam.mask(tokens, box / np.tile(size, 2)) for box in boxes]
        area, taken = np.mean(np.sum(kept, axis=(1, 2))), np.any(kept, axis=0)
        for peak in peaks:
            mask = self._sam.mask(tokens, np.r_[peak - side / size / 2, peak + side / size / 2])
            if area / 3 < mask.sum() < 3 * area and (mask & taken).sum() < mask.sum() / 2:
                kept.append(mask)
                taken |= mask
        middles = [(np.argwhere(m).mean(axis=0)[::-1] + 0.5) / len(m) for m in kept if m.any()]
        return shapely.points(*(transform @ (size * middles).T))

    @torch.inference_mode()
    def _peaks(self, pixels: np.ndarray, middles: np.ndarray, scale: float) -> np.ndarray:
        """Return x and y in shares of the image, best first."""
        rows, columns = (round(length * scale / dino.PATCH) for length in pixels.shape[1:])
        picture = normalised(pixels, (rows * dino.PATCH, columns * dino.PATCH))
        tokens = self._dino.forward_features(picture)[0, 1:].numpy()
        variances, axes = np.linalg.eigh(np.cov(tokens.T))
        tokens = (tokens - tokens.mean(axis=0)) @ (axes / np.sqrt(variances + variances.mean()))
        tokens = (tokens / np.linalg.norm(tokens, axis=1, keepdims=True)).reshape(rows, columns, -1)
        x, y = (middles * (columns, rows)).astype(int).T
        similarity = ndimage.gaussian_filter(tokens @ tokens[y, x].mean(axis=0), 0.7)
        is_peak = similarity == ndimage.maximum_filter(similarity, 3)
        is_peak &= similarity > 0.2 * similarity[y, x].mean()
        peaks = np.argwhere(is_peak)[np.argsort(-similarity[is_peak])]
        return (peaks[:, ::-1] + 0.5) / (columns, rows)

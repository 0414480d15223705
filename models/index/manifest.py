"""The `.landsift` file: a small JSON description of an index. See docs/index-format.md."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from ...errors import LandSiftError
from ...imagery.writing import write_atomically
from ...options.grid import MAX_TILES, RASTERS, GridOptions
from ...options.search import INDEX_SUFFIX
from ...progress import Progress
from ..encoders.base import Encoder
from ..encoders.identity import EncoderIdentity
from ..encoders.loading import load_encoder
from .codes import Kind
from .sources import Source

FORMAT_VERSION = 2
JOURNAL_NAME = "unfinished.sqlite"
# 5 kB for each of the most rasters that an index may have. The file is read into memory at once.
_MAX_BYTES = 10**9


@dataclass(frozen=True)
class DataFile:
    """An immutable file in the data folder. Its name cannot lead out of that folder."""

    name: Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.(hash|shard|model|keys)$")]
    rows: Annotated[int, Field(gt=0, le=MAX_TILES)]
    digest: str


@dataclass(frozen=True)
class Contents:
    """What was indexed, and how. Equal `recipe` digests mean equal tiles and embeddings.

    `approximate` is false if the build did without the CPU's shortcuts, as it does on a GPU.
    """

    recipe: str
    encoder: EncoderIdentity
    full_precision: bool
    grid: GridOptions
    sources: Annotated[tuple[Source, ...], Field(min_length=1, max_length=RASTERS.high)]
    approximate: bool = True

    def query_encoder(self, progress: Progress) -> Encoder:
        """Encode as the tiles were, so that a query ranks them alike on any machine."""
        return load_encoder(
            self.encoder, progress, full_precision=self.full_precision, approximate=self.approximate
        )

    def bulk_encoder(self, progress: Progress) -> Encoder:
        """Encode by the fastest path, unless that adds shortcuts to an index without any."""
        return load_encoder(
            self.encoder,
            progress,
            bulk=True,
            full_precision=self.full_precision,
            approximate=None if self.approximate else False,
        )


@dataclass(frozen=True)
class _Header:
    format: Literal["landsift-index"]
    version: int


@dataclass(frozen=True)
class Manifest(_Header):
    dimensions: Annotated[int, Field(gt=0)]
    bits: Annotated[int, Field(gt=0, multiple_of=64)]
    hash: DataFile
    shards: Annotated[tuple[DataFile, ...], Field(min_length=1)]
    contents: Contents
    code: Kind = "planes"
    model: DataFile | None = None
    keys: DataFile | None = None


def data_folder(index: Path) -> Path:
    return index.with_name(f"{index.name}.data")


def damaged(index: Path, detail: str) -> LandSiftError:
    return LandSiftError(f'The index "{index}" is damaged ({detail}); build it again.')


def read_manifest(index: Path) -> Manifest:
    if index.suffix.lower() != INDEX_SUFFIX:
        raise LandSiftError(
            f'"{index}" is not an index; choose the {INDEX_SUFFIX} file that Build index writes.'
        )
    if not index.exists() and (data_folder(index) / JOURNAL_NAME).exists():
        raise LandSiftError(f'The index "{index}" is unfinished; build it again to resume.')
    try:
        if (size := index.stat().st_size) > _MAX_BYTES:
            raise damaged(index, f"its description is past the limit of {_MAX_BYTES:,} bytes")
        with index.open("rb") as file:
            text = file.read(size)
        version = TypeAdapter(_Header).validate_json(text).version
        if version > FORMAT_VERSION:
            raise LandSiftError(
                f'The index "{index}" has the newer format {version}; update LandSift to open it.'
            )
        return TypeAdapter(Manifest).validate_json(text)
    except OSError as error:
        raise LandSiftError(
            f'The index "{index}" cannot be opened ({error.strerror}); '
            "check the path, or build the index first."
        ) from error
    except ValidationError as error:
        raise damaged(index, "its description cannot be read") from error


def write_manifest(index: Path, manifest: Manifest) -> None:
    write_atomically(index, TypeAdapter(Manifest).dump_json(manifest, indent=1))

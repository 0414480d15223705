"""Have QGIS draw a layer block by block, and tell failed requests from empty areas."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsNetworkAccessManager,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterRenderer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QImage

from ..errors import Cancelled, LandSiftError
from ..options.drawing import Block, Drawing
from ..progress import Countdown, Progress
from .host import tr

# Seconds before each retry of a block. They grow, to give a busy server time to recover.
PAUSES = (1, 4, 15)
# A block takes many requests, so it may last this many of QGIS's network timeouts.
_TIMEOUTS_PER_BLOCK = 3
# Where that timeout is switched off, its default of 60 s applies.
_DEFAULT_BLOCK_SECONDS = _TIMEOUTS_PER_BLOCK * 60
# PNG is lossless. In Qt a high quality means light compression, which writes faster.
_PNG_QUALITY = 80
# A cancel is noticed within this time.
_POLL_SECONDS = 0.05


class BlockFetcher:
    """Each block becomes a PNG in `folder`. Those already there are not asked for again."""

    def __init__(
        self,
        provider: Callable[[], QgsRasterDataProvider],
        renderer: QgsRasterRenderer,
        drawing: Drawing,
        folder: Path,
        progress: Progress,
        is_cancelled: Callable[[], bool],
    ) -> None:
        self._provider, self._renderer, self._drawing = provider, renderer, drawing
        self._folder, self._progress, self._is_cancelled = folder, progress, is_cancelled
        self._stopped = threading.Event()
        self._logged: list[str] = []

    def run(self, threads: int) -> None:
        blocks, log = self._drawing.blocks(), QgsApplication.messageLog()
        missing = [block for block in blocks if not (self._folder / block.name).exists()]
        start = len(blocks) - len(missing)
        countdown = Countdown(self._progress, len(blocks), tr("blocks fetched"), start)
        log.messageReceived.connect(self._record_log_message, Qt.ConnectionType.DirectConnection)
        with ThreadPoolExecutor(threads) as pool:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                futures = [pool.submit(self._fetch, block) for block in missing]
                for done, future in enumerate(as_completed(futures), start + 1):
                    future.result()
                    countdown.reach(done)
            except OSError as error:
                message = tr('"{}" cannot be written; choose another folder, or free some space.')
                raise LandSiftError(message.format(self._folder)) from error
            finally:
                self._stopped.set()
                log.messageReceived.disconnect(self._record_log_message)

    def _record_log_message(self, message: str, *_: object) -> None:
        self._logged.append(message)

    def _fetch(self, block: Block) -> None:
        for pause in (0, *PAUSES):
            self._wait(pause)
            if (image := self._draw_with_timeout(block)) is not None:
                unfinished = self._folder / f"{block.name}.part"
                if not image.save(str(unfinished), "PNG", _PNG_QUALITY):
                    raise OSError
                unfinished.replace(self._folder / block.name)
                return
        raise LandSiftError(
            tr(
                "Part of the layer could not be fetched, or the server has none there (QGIS's log "
                "says why); run again to resume, or choose an area and resolution that it covers."
            )
        )

    def _draw_with_timeout(self, block: Block) -> QImage | None:
        """Return the block's image, or None if drawing fails or takes too long.

        It draws in a thread that can be abandoned, since GDAL may wait for a server for ever.
        """
        drawn: list[QImage | None] = []
        feedback = QgsRasterBlockFeedback()
        thread = threading.Thread(
            target=lambda: drawn.append(self._draw(block, feedback)), daemon=True
        )
        thread.start()
        try:
            seconds = _TIMEOUTS_PER_BLOCK * QgsNetworkAccessManager.timeout() / 1000
            self._wait(seconds or _DEFAULT_BLOCK_SECONDS, thread)
        finally:
            feedback.cancel()
        return drawn[0] if drawn and not thread.is_alive() else None

    def _wait(self, seconds: float, thread: threading.Thread | None = None) -> None:
        end = time.monotonic() + seconds
        while not (self._stopped.is_set() or self._is_cancelled()):
            if time.monotonic() >= end or (thread and not thread.is_alive()):
                return
            (thread.join if thread else time.sleep)(_POLL_SECONDS)
        raise Cancelled

    def _draw(self, block: Block, feedback: QgsRasterBlockFeedback) -> QImage | None:
        log_start, provider, renderer = len(self._logged), self._provider(), self._renderer.clone()
        if not provider.isValid() or not renderer.setInput(provider):
            return None
        extent = QgsRectangle(*self._drawing.bounds(block))
        drawn = renderer.block(1, extent, block.width, block.height, feedback)
        if not drawn.isValid() or feedback.errors() or feedback.isCanceled():
            return None
        # A tile that failed is left transparent, and only the log tells it from an empty one.
        messages = self._logged[log_start:]
        if messages and 0 in bytes(drawn.data())[3::4]:
            for address in re.findall(r"https?://[^\s)\]]+", " ".join(messages)):
                QgsNetworkAccessManager.instance().cache().remove(QUrl(address))
            return None
        return drawn.image().copy()

"""A loopback server of XYZ and ArcGIS tiles, WMS and one GeoTIFF, which can fail and stall."""

import io
import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from PIL import Image

from landsift.tests.helpers import aerial

STEP = 2 * 20037508.342789244 / 2**26
"""A pixel at zoom 18. The picture's top-left corner lies at the origin of EPSG:3857."""

CAPABILITIES = """<WMS_Capabilities version="1.3.0" xmlns:xlink="http://www.w3.org/1999/xlink">
<Service><Name>WMS</Name></Service><Capability><Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xlink:href="{}/wms?"/></Get></HTTP></DCPType></GetMap></Request>
<Layer><Name>ortho</Name><CRS>EPSG:3857</CRS>
<BoundingBox CRS="EPSG:3857" minx="0" miny="-1400" maxx="1300" maxy="0"/></Layer></Capability>
</WMS_Capabilities>"""
MAP_SERVER = {
    "extent": {"xmin": 0, "ymin": -800, "xmax": 800, "ymax": 0, "spatialReference": {"wkid": 3857}},
    "singleFusedMapCache": True,
    "tileInfo": {
        "rows": 256,
        "cols": 256,
        "origin": {"x": 0, "y": 0},
        "lods": [{"level": 0, "resolution": STEP}],
    },
}


class TileServer(ThreadingHTTPServer):
    """The next requests for imagery meet `faults`, one each; and a path its `fault_at`, once."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.faults, self.fault_at, self.requests, self.geotiff = iter(()), {}, [], b""

    def handle_error(self, *_):
        """A client that gave up on a stalled request is expected."""


def png(left, top, right, bottom, size):
    picture = Image.fromarray(np.moveaxis(aerial()[:, :1400, :1400], 0, -1))
    picture.crop((left, top, right, bottom)).resize(size).save(
        file := io.BytesIO(), "PNG", compress_level=1
    )
    return file.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer(self.server.geotiff, "image/tiff", 200 if ".tif?" in self.path else 404, False)

    def do_GET(self):
        asked = {key.upper(): value for key, value in parse_qsl(urlsplit(self.path).query)}
        if asked.get("REQUEST") == "GetCapabilities":
            return self._answer(CAPABILITIES.format(self.server.address).encode(), "text/xml")
        if "/MapServer" in self.path and "/tile/" not in self.path:
            return self._answer(json.dumps(MAP_SERVER).encode(), "application/json")
        self.server.requests.append(self.path)
        fault = self.server.fault_at.pop(urlsplit(self.path).path, None)
        fault = fault or next(self.server.faults, None)
        if fault == "stall":
            return time.sleep(3)
        if fault == "page":
            return self._answer(b"<html>Quota exceeded</html>", "text/html")
        if fault == "junk":
            return self._answer(png(0, 0, 9, 9, (256, 256))[:99], "image/png")
        if fault == "empty":
            Image.new("RGBA", (256, 256)).save(file := io.BytesIO(), "PNG")
            return self._answer(file.getvalue(), "image/png")
        if fault == "moved":
            self.send_response(302)
            self.send_header("Location", f"{self.server.address}{self.path}&moved")
            return self.end_headers()
        if fault:
            return self.send_error(fault)
        return self._serve(asked)

    def _serve(self, asked):
        if tile := re.match(r"/18/(\d+)/(\d+)", self.path):
            left, top = (256 * (int(number) - 2**17) for number in tile.groups())
            return self._answer(png(left, top, left + 256, top + 256, (256, 256)), "image/png")
        if tile := re.search(r"/tile/0/(\d+)/(\d+)", self.path):
            top, left = (256 * int(number) for number in tile.groups())
            return self._answer(png(left, top, left + 256, top + 256, (256, 256)), "image/png")
        if "BBOX" in asked:
            west, south, east, north = (
                round(float(edge) / STEP) for edge in asked["BBOX"].split(",")
            )
            size = (int(asked["WIDTH"]), int(asked["HEIGHT"]))
            return self._answer(png(west, -north, east, -south, size), "image/png")
        if ".tif?" in self.path and self.headers["Range"]:
            start, end = map(int, re.findall(r"\d+", self.headers["Range"])[:2])
            return self._answer(
                self.server.geotiff[start : end + 1], "image/tiff", 206, start=start
            )
        return self.send_error(404)

    def _answer(self, content, kind, status=200, body=True, start=0):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(content))
        if status == 206:
            span = f"{start}-{start + len(content) - 1}/{len(self.server.geotiff)}"
            self.send_header("Content-Range", f"bytes {span}")
        self.end_headers()
        self.wfile.write(content if body else b"")

    def log_message(self, *_):
        pass

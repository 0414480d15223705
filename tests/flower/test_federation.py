"""A real SuperLink and four SuperNodes, with TLS and node authentication as in the manual."""

import json
import os
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
import shapely
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ec

from landsift.api import (
    Examples,
    GridOptions,
    LabelledRegions,
    LocalOptions,
    RasterInput,
    SceneInput,
    aggregate_models,
    train_local_model,
)
from landsift.devtools import ROOT
from landsift.devtools.services import free_port, make_certificate, running
from landsift.models.federated.privacy import composed
from landsift.models.model_file import Budget, read_model
from landsift.tests.helpers import outline, region_of, wait_until

pytestmark = pytest.mark.slow
WINDOW = (0, 0, 192, 192)


class Federation(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.certificate, self.key = make_certificate(folder)
        self.variables = os.environ | {
            "FLWR_HOME": str(folder),
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
        }
        (folder / "config.toml").write_text(
            f'[superlink]\ndefault = "test"\n[superlink.test]\naddress = "{self.address}"\n'
            f'root-certificates = "{self.certificate}"\n'
        )

    def start(self, name, *command):
        return self.enter_context(running(command, self.folder / f"{name}.log", self.variables))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start_link(self):
        tls = ["--ssl-ca-certfile", self.certificate, "--ssl-certfile", self.certificate]
        options = ["--enable-supernode-auth", "--disable-runtime-dependency-installation"]
        port = ["--port", self.address.rpartition(":")[2], "--ssl-keyfile", self.key]
        self.start("link", "flower-superlink", *tls, *port, *options)
        wait_until(lambda: self.flwr("supernode", "list").returncode == 0)

    def flwr(self, *arguments):
        command = ["flwr", *arguments]
        return subprocess.run(command, env=self.variables, capture_output=True, check=False)

    def start_node(self, name, settings, register=True):
        key, file = ec.generate_private_key(ec.SECP384R1()), self.folder / f"{name}.key"
        form = (formats.PrivateFormat.OpenSSH, formats.NoEncryption())
        file.write_bytes(key.private_bytes(formats.Encoding.PEM, *form))
        public = key.public_key().public_bytes(
            formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH
        )
        file.with_suffix(".pub").write_bytes(public)
        if register:
            assert self.flwr("supernode", "register", file.with_suffix(".pub")).returncode == 0
        config = " ".join(f'{key}="{value}"' for key, value in {"name": name, **settings}.items())
        options = ["--superlink", self.address, "--root-certificates", self.certificate]
        options += ["--auth-supernode-private-key", file, "--node-config", config]
        return self.start(name, "flower-supernode", *options, "--port", free_port())


def site_folder(path, chips, *classes):
    path.mkdir()
    for name in classes:
        (path / name).mkdir()
        for chip in (chips / name).glob("?.png"):
            (path / name / chip.name).write_bytes(chip.read_bytes())
    return path


def by_files(folder, rounds):
    model = None
    for number, sites in enumerate(rounds):
        files = [folder / f"{number}-{place}.safetensors" for place in range(len(sites))]
        for (examples, scene), file in zip(sites, files, strict=True):
            train_local_model(examples, file, scene, model, LocalOptions("head"))
        aggregate_models(files, model := folder / f"{number}.safetensors")
    return read_model(model)


def test_runs_are_private_unless_sites_agree_and_then_equal_the_exchange_of_files(
    chips, burnt, tmp_path
):
    east = site_folder(tmp_path / "east", chips, "forest", "water")
    west = site_folder(tmp_path / "west", chips, "snow", "water")
    feature = {
        "properties": {"kind": "meadow"},
        "geometry": shapely.geometry.mapping(outline(WINDOW)),
    }
    layer = {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::32612"}}, "features": [feature]}
    (places := tmp_path / "north.geojson").write_text(json.dumps(layer))
    output, copy = tmp_path / "global.safetensors", tmp_path / "east.safetensors"
    private = tmp_path / "private.safetensors"
    with Federation(tmp_path) as federation:
        federation.start_link()
        trusting = {"allow-not-private": "true"}
        federation.start_node("east", {"examples": east, "output": copy, **trusting})
        north = {"examples": places, "class-field": "kind", "image": burnt, "tile-size": 64}
        federation.start_node("north", north | trusting)
        leaving = federation.start_node("west", {"examples": west, **trusting})
        federation.start_node("wary", {"examples": west, "epsilon": 20})
        assert federation.start_node("stranger", {}, register=False).wait(120) != 0
        command = ["flwr", "run", ROOT / "flower" / "app", "--stream", "--run-config"]
        federation.start("private", *command, f'output="{private}" sites=4 rounds=2').wait(600)
        config = f'output="{output}" sites=4 rounds=2 training="head"'
        run = federation.start("run", *command, config)
        wait_until(lambda: output.exists() or run.poll() is not None, 300)
        leaving.terminate()
        run.wait(300)
    assert "Round 2 of 2: east, north, wary, west" in federation.log("private")
    assert read_model(private).header.privacy == Budget(20, 1e-5, composed(20, 20, 1e-5))
    assert "Private, with epsilon 8" in federation.log("east")
    assert "add allow-not-private=true" in federation.log("wary")
    assert "Round 1 of 2: east, north, west" in federation.log("run")
    assert "Round 2 of 2: east, north\n" in federation.log("run")

    scene = SceneInput(RasterInput(str(burnt)), grid=GridOptions(64, 0, 1))
    sites = [
        (Examples(folder=str(east)), None),
        (Examples(LabelledRegions((region_of(WINDOW),), ("meadow",))), scene),
        (Examples(folder=str(west)), None),
    ]
    wanted, found = by_files(tmp_path, [sites, sites[:2]]), read_model(output)
    assert (found.header.classes, found.header.counts) == (
        wanted.header.classes,
        wanted.header.counts,
    )
    assert all(np.allclose(found.tensors[n], t, atol=1e-3) for n, t in wanted.tensors.items())
    assert copy.read_bytes() == output.read_bytes()

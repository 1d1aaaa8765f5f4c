"""Real peers, each a process of its own on free loopback ports."""

import json
import os
import random
import socket
import subprocess
import time
from contextlib import suppress
from io import BytesIO
from itertools import cycle
from pathlib import Path

import requests
from pydicom import dcmread

from kit.needs import missing, program

LOOPBACK = "127.0.0.1"
DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")

# Below the range that outgoing connections use, so that a port stays free while its server is down.
_ports = cycle(random.SystemRandom().sample(range(12000, 32000), 20000))


def free_port():
    for port in _ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port
    raise AssertionError


def eventually(condition, seconds=120, what=lambda: ""):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s\n{what()}"
        time.sleep(0.05)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Server:
    """A process that listens on `port`: a context manager that can be killed and started again."""

    def __init__(self, folder, command, port, environment=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.command, self.port = folder, list(map(str, command)), port
        self.environment = {"TCP_NODELAY": "1", **(environment or {})}
        self.log_path = folder / f"{type(self).__name__.lower()}-{port or id(self)}.log"
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def start(self):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                env=os.environ | self.environment,
            )
        try:
            eventually(lambda: self.process.poll() is not None or self.ready())
            assert self.process.poll() is None, self.log
        except AssertionError:
            self.kill()
            raise
        return self

    def ready(self):
        return self.port is None or listens(self.port)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Redis(Server):
    def __init__(self, folder, *options, port=None):
        port = port or free_port()
        command = [program("redis-server"), "--bind", LOOPBACK, "--port", port, "--save", ""]
        super().__init__(folder, [*command, *options], port)
        self.url = f"redis://{LOOPBACK}:{port}/0"


class Orthanc(Server):
    """A PACS called PACS. `node_port` makes it know the node, as the modality "node"."""

    def __init__(self, folder, *, node_port=None, dicomweb=False, port=None, **settings):
        port, self.http_port = port or free_port(), free_port()
        self.url = f"http://{LOOPBACK}:{self.http_port}"
        if dicomweb and not DICOMWEB_PLUGIN.exists():
            missing("needs Orthanc's DICOMweb plugin (orthanc-dicomweb)")
        defaults = {
            "DicomAet": "PACS",
            "DicomPort": port,
            "HttpPort": self.http_port,
            "RemoteAccessAllowed": False,
            "DicomModalities": {"node": ["ADAPTSEG", LOOPBACK, node_port]} if node_port else {},
            "Plugins": [str(DICOMWEB_PLUGIN)] if dicomweb else [],
        }
        super().__init__(folder, [program("Orthanc"), "orthanc.json"], port)
        (folder / "orthanc.json").write_text(json.dumps(defaults | settings))

    def ready(self):
        return listens(self.http_port)

    def call(self, method, path, **arguments):
        response = requests.request(method, self.url + path, timeout=120, **arguments)
        response.raise_for_status()
        return response

    def upload(self, datasets):
        """Returns Orthanc's IDs of the instances."""
        ids = []
        for dataset in datasets:
            dataset.save_as(file := BytesIO(), enforce_file_format=True)
            ids.append(self.call("POST", "/instances", data=file.getvalue()).json()["ID"])
        return ids

    def route(self, datasets):
        """Take the images in, and C-STORE them to the node."""
        self.call("POST", "/modalities/node/store", json=self.upload(datasets))

    def find(self, modality):
        query = {"Level": "Instance", "Query": {"Modality": modality}}
        return self.call("POST", "/tools/find", json=query).json()

    def datasets(self, modality):
        files = (self.call("GET", f"/instances/{id_}/file") for id_ in self.find(modality))
        return [dcmread(BytesIO(file.content)) for file in files]

"""A real `dicom-node serve`, and its commands."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import tomlkit

from dicom_node.demo.pacs import send
from dicom_node.ledger import Ledger
from kit.bundles import study_bundle, threshold_bundle
from kit.peers import LOOPBACK, Server, eventually, free_port

DICOM_NODE = [sys.executable, "-m", "dicom_node"]


def cli(*arguments, **options):
    command = [*DICOM_NODE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def merged(base, changes):
    """Tables merge, and None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(base.get(key, {}), value)
        else:
            result[key] = value
    return result


def route(model, modality, **more):
    return {"model": model, "match": {"Modality": modality}, "send_to": ["pacs"], **more}


class Node(Server):
    """By default it gives photographs and MR to two tiny models, and sends to `pacs_port`.

    A third model, "study", takes four inputs. Keyword arguments are tables of the configuration,
    merged into those defaults.
    """

    def __init__(self, folder, *, port=None, pacs_port=None, environment=None, **tables):
        self.config, self.data_dir = folder / "node.toml", folder / "var"
        command = [*DICOM_NODE, "serve", "--config", self.config]
        super().__init__(folder, command, port or free_port(), environment)
        self.pacs_port = pacs_port or free_port()
        if not (folder / "flat").exists():
            threshold_bundle(folder / "flat", dimensions=2, modalities=["OP"])
            manifest = folder / "flat" / "manifest.json"
            manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"name": "flat"}))
            threshold_bundle(folder / "solid", dimensions=3)
            study_bundle(folder / "study")
        self.settings = {
            "node": {"port": self.port, "data_dir": "var", "quiet_seconds": 1},
            "peers": {"pacs": {"ae_title": "PACS", "host": LOOPBACK, "port": self.pacs_port}},
            "routes": [route("flat", "OP"), route("solid", "MR")],
            "limits": {"free_disk_mb": 10},
        }
        self.configure(**tables)

    def configure(self, **tables):
        self.settings = merged(self.settings, tables)
        self.config.write_text(tomlkit.dumps(self.settings))

    @cached_property
    def ledger(self):
        return Ledger(self.data_dir)

    def send(self, datasets, **titles):
        assert send(datasets, self.port, **titles) == [0] * len(datasets), self.log

    def cli(self, *arguments):
        return cli(*arguments, "--config", self.config, env=os.environ | self.environment)

    def listed_jobs(self):
        return [json.loads(line) for line in self.cli("jobs", "--json").stdout.splitlines()]

    def jobs(self):
        return list(self.ledger.jobs.each())

    def until(self, condition, seconds=120):
        return eventually(condition, seconds, what=lambda: self.log[-4000:])

    def reaches(self, *states):
        """Wait until the jobs, oldest first, are in exactly these states. Returns them."""
        self.until(lambda: tuple(job.state for job in self.jobs()) == states)
        return self.jobs()

    def worker(self, *options):
        command = [*DICOM_NODE, "worker", "--config", self.config, *options]
        return Server(self.folder, command, None, self.environment)


def children(server):
    found = []
    for task in Path(f"/proc/{server.process.pid}/task").iterdir():
        with suppress(OSError):  # the thread has ended meanwhile
            found += map(int, (task / "children").read_text().split())
    return found


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def memory(pid, field):
    """A field of the process's status, such as VmRSS, in bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

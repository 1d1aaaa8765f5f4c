"""The node's real stages in one thread, on clocks that the test moves.

Intake, planner, ledger, spool, worker, collector, dispatchers and housekeeper are the real ones.
Only the sockets, the broker and the child processes are left out, so days of events take a fraction
of a second.
"""

import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import tomlkit
from pydicom import dcmread
from pynetdicom.dsutils import encode

from dicom_node.config.load import parse_config
from dicom_node.job import LoadedModel
from dicom_node.ledger import Ledger
from dicom_node.node.housekeeping import Housekeeper
from dicom_node.node.serve import recover
from dicom_node.receiver.commands import Command
from dicom_node.receiver.intake import Intake, NoRoomError
from dicom_node.receiver.negotiation import Caller
from dicom_node.receiver.partial_object import PartialObject
from dicom_node.scheduler.collector import Collector
from dicom_node.scheduler.comparer import Comparer
from dicom_node.scheduler.planner import Planner
from dicom_node.scheduler.shadow_runner import ShadowRunner
from dicom_node.sender import destination
from dicom_node.sender.dispatcher import Dispatcher
from dicom_node.sender.errors import PeerError, UnreachableError
from dicom_node.spool.folder import Spool
from dicom_node.spool.open_series import OpenSeries
from dicom_node.worker import correction, shadow
from dicom_node.worker.attempt import work
from dicom_node.worker.queue import Task
from kit.bundles import study_bundle, threshold_bundle
from kit.ledgers import Clock
from kit.nodes import merged
from kit.peers import LOOPBACK
from segmentation.bundle import find_bundle, write_manifest

PEERS = ("pacs", "other")
MAKERS = {
    "flat": lambda folder: threshold_bundle(folder, dimensions=2, modalities=["OP"]),
    "solid": lambda folder: threshold_bundle(folder, dimensions=3, spacing=4.0),
    "study": study_bundle,
}
_bundles = TemporaryDirectory()


@cache
def loaded(name, version=1):
    """One of MAKERS, made once in a process."""
    folder = MAKERS[name](Path(_bundles.name, f"{name}-{version}"))
    changes = {"name": name, "version": str(version)}
    write_manifest(folder, find_bundle(folder).manifest.model_copy(update=changes))
    return LoadedModel(find_bundle(folder))


@cache
def shadow_model(folder, _digest):
    return LoadedModel(find_bundle(folder))


class Simulation:
    """By default photographs go to "flat" and MR to "study", and results to the peer "pacs".

    Attributes:
        got: By peer, the bytes of each object that reached it, acknowledged or not.
        moods: By peer: "well", "down", or "mute", which keeps an object and doesn't answer.
        on_store: Called with a peer's name and a data set, as each object reaches it.
    """

    def __init__(self, folder, **tables):
        self.folder, self.data_dir = folder, folder / "var"
        self.wall, self.steady = Clock(), Clock()
        self.got, self.moods = defaultdict(list), dict.fromkeys(PEERS, "well")
        self.on_store, self.versions = lambda peer, dataset: None, dict.fromkeys(MAKERS, 1)
        self.routes = {"OP": {"model": "flat"}, "MR": {"model": "study"}}
        self.settings = {
            "node": {"data_dir": "var", "quiet_seconds": 30},
            "peers": {p: {"ae_title": p.upper(), "host": LOOPBACK, "port": 1} for p in PEERS},
            "limits": {"free_disk_mb": 0},
        }
        self.configure(**tables)
        self.start()

    def configure(self, **tables):
        self.settings = merged(self.settings, tables)
        routes = [
            {"match": {"Modality": modality}, "send_to": ["pacs"], **route}
            for modality, route in self.routes.items()
        ]
        text = tomlkit.dumps(self.settings | {"routes": routes})
        self.config = parse_config(text, self.folder / "node.toml")
        self.models = {name: loaded(name, version) for name, version in self.versions.items()}
        bundles = {route["model"]: self.models[route["model"]].bundle for route in routes}
        vars(self.config)["bundles"] = bundles  # as if each folder had been replaced

    def route(self, **keys):
        """Change both routes, and reload."""
        self.routes = {modality: route | keys for modality, route in self.routes.items()}
        self.configure()

    def route_mr(self, model, **keys):
        self.routes["MR"] = {"model": model, **keys}
        self.configure()

    def use_models(self, version):
        self.versions = dict.fromkeys(MAKERS, version)
        self.configure()

    def start(self):
        def config():
            return self.config

        def still_sending():
            self.intake.misses.enter_notes()
            return ()

        self.ledger = ledger = Ledger(self.data_dir, clock=self.wall)
        self.database = ledger.jobs._db._connection
        self.spool = spool = Spool.take_over(self.data_dir)
        self.intake = Intake(spool, ledger)
        self.planner = Planner(
            config, spool, ledger, still_sending=still_sending, on_plan=tuple, clock=self.steady
        )
        self.collector = Collector(
            config, spool, ledger, on_change=tuple, on_lost=print, clock=self.steady
        )
        self.dispatchers = [Dispatcher(peer, config, spool, ledger) for peer in PEERS]
        self.comparer, self.shadow_runner = (
            Comparer(config, spool, ledger),
            ShadowRunner(config, spool, ledger),
        )
        self.comparer.process.ask = lambda line, **_: correction.answer(line)
        self.shadow_runner.process.ask = lambda line, **_: shadow.answer(shadow_model, line)
        delay = self.planner.waiting.longest_delay
        self.housekeeper = Housekeeper(config, spool, ledger, planning_delay=delay)
        recover(ledger, spool, self.housekeeper, self.intake)

    def restart(self, meanwhile=tuple):
        self.ledger.close()
        meanwhile()
        self.start()

    def kill_in(self, series_uid):
        """Restart, as if killed while an association that sent this series was still open."""
        OpenSeries(self.spool.incoming).move_to(series_uid)
        self.restart()

    def back_up(self):
        with closing(sqlite3.connect(self.folder / "backup.sqlite")) as backup:
            self.database.backup(backup)

    def restore(self):
        def replace_the_ledger():
            for file in self.data_dir.glob("ledger.sqlite*"):
                file.unlink()
            with suppress(FileNotFoundError):  # with no backup, the ledger is simply lost
                shutil.copy(self.folder / "backup.sqlite", self.data_dir / "ledger.sqlite")

        self.restart(replace_the_ledger)

    def lose_spool(self):
        self.restart(lambda: shutil.rmtree(self.spool.root))

    @contextmanager
    def ledger_full(self):
        """SQLite refuses every write, with the error class that a full disk gives."""
        self.database.execute("PRAGMA query_only = ON")
        try:
            yield
        finally:
            self.database.execute("PRAGMA query_only = OFF")

    def send(self, images, *, calling="PACS", cut_at=None):
        """Whether all were kept. With `cut_at`, each breaks off after that many bytes."""
        caller, kept = Caller(host=LOOPBACK, calling_ae=calling, called_ae="ADAPTSEG"), True
        for image in images:
            syntax = image.file_meta.TransferSyntaxUID
            data = encode(image, syntax.is_implicit_VR, True, syntax.is_deflated)
            uids = image.SOPClassUID.encode(), image.SOPInstanceUID.encode()
            header = Command(1, True, b"", *uids).file_header(syntax, caller)
            with suppress(NoRoomError):
                if cut_at is None:
                    self.intake.take([header, data], caller, self.config.limits)
                    continue
            partial_object, kept = PartialObject(syntax, data[:cut_at]), False
            self.intake.misses.note(
                partial_object.as_miss(image.SOPInstanceUID, calling, image.SOPClassUID)
            )
        return kept

    def wait(self, seconds):
        self.wall.time += seconds
        self.steady.time += seconds

    def plan(self):
        while self.planner.step() == 0:
            pass

    def segment(self):
        models = {model.bundle.digest: model for model in self.models.values()}
        for job in self.ledger.attempts.next_up():
            if (spec := self.ledger.jobs.spec(job.id)) and spec.digest in models:
                (self.spool.root / job.folder).mkdir(exist_ok=True)
                task = Task(job=job.id, attempt=job.attempt, folder=job.folder, spec=spec)
                work(task, root=self.spool.root, models=models, seconds=600)
        self.collector.step()

    def dispatch(self):
        with patch.object(destination, "connect", self._connect), patch.object(destination, "echo"):
            for dispatcher in self.dispatchers:
                while dispatcher.step() == 0:
                    pass

    def run(self, seconds=301):
        """Let that much time pass, by default a study's quiet time. Returns the jobs' states."""
        self.plan()
        self.wait(seconds)
        for _ in range(2):
            self.plan()
            self.segment()
            self.dispatch()
        for stage in (self.shadow_runner, self.comparer):
            while stage.step() == 0:
                pass
        return self.states()

    def expire(self):
        self.wait(4 * 86400)
        while self.housekeeper.step() < 1:
            pass

    def act(self, action, job_id):
        return getattr(self.ledger.actions, action)(job_id, "admin")

    def jobs(self):
        return list(self.ledger.jobs.each())

    def states(self):
        return [job.state for job in self.jobs()]

    def segs(self, peer="pacs"):
        """The distinct SEGs that reached a peer, the oldest first."""
        datasets = (dcmread(BytesIO(content)) for content in dict.fromkeys(self.got[peer]))
        return [dataset for dataset in datasets if dataset.Modality == "SEG"]

    @contextmanager
    def _connect(self, config, peer, classes):
        def store(path, sop_class):
            self.got[peer].append(path.read_bytes())
            self.on_store(peer, dcmread(path))
            if self.moods[peer] == "mute":
                raise PeerError("the peer did not answer in time")
            return ""

        if self.moods[peer] == "down":
            raise UnreachableError("unreachable")
        yield store

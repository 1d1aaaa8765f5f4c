"""The deliveries to one peer."""

import time
from collections.abc import Callable

from pydicom.uid import UID

from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.ledger.deliveries import Delivery
from dicom_node.planning.outcome import ResultFile
from dicom_node.sender import destination
from dicom_node.sender.errors import ClassRefusedError, PeerError, UnreachableError
from dicom_node.spool.attempt import Attempt
from dicom_node.spool.folder import Spool

REST_SECONDS = 0.5
PROBE_SECONDS = 5.0


class Dispatcher:
    """The stage that sends one peer its results, and retries those that fail."""

    def __init__(
        self, peer: str, config: Callable[[], Config], spool: Spool, ledger: Ledger
    ) -> None:
        self._peer = peer
        self._config = config
        self._spool = spool
        self._jobs = ledger.jobs
        self._deliveries = ledger.deliveries
        self._outbox = ledger.outbox
        self._down_since_probe: float | None = None  # set while the peer is unreachable
        self._failing = False
        self._settings_in_use: object = None

    def step(self) -> float:
        if (settings := self._settings()) != self._settings_in_use:
            self._deliveries.retry_now(self._peer)  # whatever was wrong may have been mended
            self._settings_in_use = settings
        if due := self._deliveries.due(self._peer, self._config().routing):
            self._send(due)
            return 0
        if self._down_since_probe and time.monotonic() - self._down_since_probe > PROBE_SECONDS:
            self._probe()
        return REST_SECONDS

    def _settings(self) -> object:
        config = self._config()
        return config.peers.get(self._peer), config.tls, config.node.ae_title

    def _send(self, due: list[Delivery]) -> None:
        """Send all that is due on one association, until something goes wrong on it."""
        files = [self._files(delivery) for delivery in due]
        classes = sorted({file.sop_class_uid for some in files for file in some})
        if not classes:  # all was acknowledged, and the node stopped before it noted that
            for delivery in due:
                self._deliveries.succeed(delivery)
            return
        try:
            with destination.connect(self._config(), self._peer, classes) as store:
                self._down_since_probe = None
                for delivery, some in zip(due, files, strict=True):
                    if not self._deliver(delivery, some, store):
                        break
        except (UnreachableError, ConfigError) as error:
            self._down_since_probe = time.monotonic()
            for delivery in due:
                self._postpone(delivery, str(error))

    def _deliver(
        self, delivery: Delivery, files: list[ResultFile], store: destination.Store
    ) -> bool:
        """Offer each object, whatever becomes of the others. Returns whether to go on."""
        job = self._jobs.get(delivery.job_id)
        attempt = Attempt(self._spool.root / str(job.folder), job.attempt)
        paths = {file.name: path for file in files if (path := attempt.result(file.name))}
        if damaged := next((file for file in files if file.name not in paths), None):
            note = f"its {damaged.kind} is missing from the spool, or damaged: retry the job"
            self._deliveries.lose_result(delivery, note)
            return True
        warnings, faults = set(), list[PeerError]()
        for file in files:
            if self._settings() != self._settings_in_use:
                return False
            if not self._outbox.offer(delivery, self._config().routing):
                return True
            try:
                warnings.add(store(paths[file.name], UID(file.sop_class_uid)))
                self._deliveries.stored(delivery, file.name)
            except UnreachableError:
                raise
            except PeerError as error:
                faults.append(error)
        reasons = "; ".join(dict.fromkeys(map(str, faults)))
        if not all(isinstance(fault, ClassRefusedError) for fault in faults):
            self._postpone(delivery, reasons)
            return False
        if faults:
            self._deliveries.fail(delivery, reasons)
            return True
        self._deliveries.succeed(delivery, "; ".join(sorted(warnings - {""})))
        if self._failing:
            self._recovered()
        return True

    def _files(self, delivery: Delivery) -> list[ResultFile]:
        """Return the files in the form that the peer takes now, except those it has stored."""
        outcome, peer = self._jobs.outcome(delivery.job_id), self._config().peers.get(self._peer)
        files = outcome.files_in(peer.seg_form if peer else "viewer") if outcome else []
        return [file for file in files if file.name not in delivery.stored]

    def _postpone(self, delivery: Delivery, reason: str) -> None:
        self._failing = True
        self._deliveries.postpone(delivery, reason, retry_hours=self._config().node.retry_hours)

    def _probe(self) -> None:
        """Echo an unreachable peer, so that its return is noticed before the next retry is due."""
        if self._peer not in self._deliveries.peers_waiting():
            self._down_since_probe = None
            return
        try:
            destination.echo(self._config(), self._peer)
        except (UnreachableError, ConfigError):
            self._down_since_probe = time.monotonic()
            return
        except PeerError:
            pass  # it dislikes the echo, but it is there
        self._down_since_probe = None
        self._recovered()

    def _recovered(self) -> None:
        self._failing = False
        self._deliveries.retry_now(self._peer)

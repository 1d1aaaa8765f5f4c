"""The ledger: the one record of what arrived, what was made of it and where that went."""

import time
from collections.abc import Callable
from pathlib import Path

from dicom_node.ledger.actions import Actions
from dicom_node.ledger.agreements import Agreements
from dicom_node.ledger.arrivals import Arrivals
from dicom_node.ledger.attempts import Attempts
from dicom_node.ledger.audit import Audit
from dicom_node.ledger.batches import Batches
from dicom_node.ledger.corrections import Corrections
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.history import History
from dicom_node.ledger.jobs import Jobs
from dicom_node.ledger.outbox import Outbox
from dicom_node.ledger.plans import Plans
from dicom_node.ledger.quality import Quality
from dicom_node.ledger.refetches import Refetches
from dicom_node.ledger.results import Results
from dicom_node.ledger.retention import Retention
from dicom_node.ledger.search import Search
from dicom_node.ledger.shadows import Shadows
from dicom_node.ledger.signals import Signals
from dicom_node.ledger.statistics import Statistics
from dicom_node.ledger.studies import Studies


class Ledger:
    """The ledger of one data folder, with a part for each stage. Safe to share between threads."""

    def __init__(
        self, data_dir: Path, *, clock: Callable[[], float] = time.time, has_lock: bool = False
    ) -> None:
        """`has_lock` says that the caller is the node, which holds the data folder's lock."""
        db = Database(data_dir / "ledger.sqlite", clock, has_lock=has_lock)
        self.now = clock
        self.close = db.close
        self.audit = audit = Audit(db)
        self.signals = Signals(db)
        self.history = history = History(db, data_dir / "history.jsonl")
        self.batches = batches = Batches(db)
        self.refetches = Refetches(db)
        self.arrivals = Arrivals(db, batches, history, self.refetches)
        self.studies = Studies(db, batches)
        self.jobs = jobs = Jobs(db, audit)
        self.deliveries = deliveries = Deliveries(db, jobs, history, audit)
        self.outbox = outbox = Outbox(db, jobs, deliveries, history)
        self.plans = Plans(db, batches, self.studies, jobs, deliveries, outbox, history, audit)
        results = Results(db, jobs, deliveries, outbox, history, audit)
        self.attempts = Attempts(db, jobs, results)
        self.actions = Actions(db, batches, self.arrivals, jobs, deliveries, outbox, history, audit)
        self.agreements = Agreements(db)
        self.corrections = Corrections(db, jobs, self.agreements, audit)
        self.shadows = Shadows(db, jobs, self.agreements)
        self.retention = Retention(db, self.studies)
        self.search = Search(db, jobs)
        self.statistics = Statistics(db)
        self.quality = Quality(db)

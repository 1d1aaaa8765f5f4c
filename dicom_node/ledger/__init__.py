"""The ledger: the one record of what arrived, what was made of it and where that went."""

import time
from collections.abc import Callable
from pathlib import Path

from dicom_node.ledger.arrivals import Arrivals
from dicom_node.ledger.attempts import Attempts
from dicom_node.ledger.audit import Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.jobs import Jobs
from dicom_node.ledger.plans import Plans
from dicom_node.ledger.retention import Retention
from dicom_node.ledger.search import Search
from dicom_node.ledger.signals import Signals
from dicom_node.ledger.steering import Steering
from dicom_node.ledger.tallies import Tallies


class Ledger:
    """The ledger of one data folder, with a part for each stage. Safe to share between threads."""

    def __init__(self, data_dir: Path, *, clock: Callable[[], float] = time.time) -> None:
        db = Database(data_dir / "ledger.sqlite", clock)
        self.now = clock
        self.close = db.close
        self.audit = Audit(db)
        self.signals = Signals(db)
        self.arrivals = Arrivals(db)
        self.jobs = Jobs(db, self.audit)
        self.deliveries = Deliveries(db, self.jobs, self.audit)
        self.plans = Plans(db, self.jobs, self.deliveries, self.audit)
        self.attempts = Attempts(db, self.jobs, self.deliveries)
        self.steering = Steering(db, self.jobs, self.deliveries, self.arrivals, self.audit)
        self.retention = Retention(db)
        self.search = Search(db, self.jobs)
        self.tallies = Tallies(db)

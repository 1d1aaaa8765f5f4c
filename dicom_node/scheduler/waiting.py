"""When an unplanned batch has waited long enough.

Waits are counted on a clock that never steps, from when this process first saw a batch's latest
change. So they ignore the time of day, and time spent stopped, when no sender could reach us.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from dicom_node.config.schema import Node
from dicom_node.ledger.batches import Batch, Wait

PAUSE_SECONDS = 10  # a scanner sends a time series' volumes closer together than this


@dataclass
class Watch:
    revision: int
    since: float
    lacks_inputs: bool = False


class Waiting:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._watches: dict[int, Watch] = {}
        self._studies: dict[str, float] = {}  # when any series of each last changed
        self._due_since: dict[int, float] = {}

    def due(self, batches: Sequence[Batch], node: Node, sending: Collection[str]) -> list[Batch]:
        """Return those of the unplanned batches that should be planned now.

        Pass all of them, and in `sending` the UIDs of the series that are still being sent.
        """
        now = self._clock()
        self._follow(batches, now)
        due = [batch for batch in batches if self._is_due(batch, node, sending, now)]
        urgent = (
            batch.id for batch in due if not (batch.is_study or batch.wait == Wait.SPARE_TIME)
        )
        self._due_since = {batch_id: self._due_since.get(batch_id, now) for batch_id in urgent}
        return due

    def wait_for_more(self, study: Batch, node: Node) -> bool:
        """Note that a study lacks inputs, and return whether it should wait longer for them."""
        self._watches[study.id].lacks_inputs = True
        return not self._is_due(study, node, (), self._clock())

    def longest_delay(self) -> float:
        """For how many seconds a series has been due and not planned."""
        now = self._clock()
        return now - min(self._due_since.values(), default=now)

    def _follow(self, batches: Sequence[Batch], now: float) -> None:
        watches, studies = {}, {b.study: self._studies.get(b.study, now) for b in batches}
        for batch in batches:
            watch = self._watches.get(batch.id)
            if watch is None or watch.revision != batch.revision:
                watch = Watch(batch.revision, now)
                if not batch.is_study and batch.wait > Wait.NOTHING:
                    studies[batch.study] = now
            watches[batch.id] = watch
        self._watches, self._studies = watches, studies

    def _is_due(self, batch: Batch, node: Node, sending: Collection[str], now: float) -> bool:
        watch = self._watches[batch.id]
        if batch.is_study:
            waits = watch.lacks_inputs and batch.wait == Wait.STUDY
            return not waits or now - self._studies[batch.study] >= node.study_wait
        if batch.wait <= Wait.NOTHING:
            return True
        seconds = min(node.quiet_seconds, PAUSE_SECONDS if batch.wait == Wait.PAUSE else 1e9)
        return now - watch.since >= seconds and batch.series_uid not in sending

"""Reading a series from the spool, with what the ledger knows of how it came."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dicom_node.holds import Transfer
from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Arrival
from dicom_node.ledger.batches import Batch
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.reader.limits import MAX_FRAMES
from dicom_node.reader.stack import Stack
from dicom_node.records import digest_of

MAX_HEADERS_MB = 1024


class TooLargeError(Exception):
    """A series is past a limit, and is not read whole. It has `failed`, or else is skipped."""

    def __init__(self, message: str, *, failed: bool) -> None:
        super().__init__(message)
        self.failed = failed


@dataclass
class ReceivedSeries:
    """The latest copy of each object in a batch. The instances' paths are absolute.

    Attributes:
        unreadable: Each object that is here but broken, and why.
        lost: The objects whose files have vanished from the spool.
    """

    batch: Batch
    ledger: Ledger
    root: Path
    instances: list[Instance] = field(default_factory=list)
    unreadable: list[tuple[Arrival, str]] = field(default_factory=list)
    lost: list[Arrival] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.copies: dict[str, list[Arrival]] = {}
        for arrival in self.ledger.arrivals.of(self.batch.id):
            self.copies.setdefault(arrival.sop_uid, []).append(arrival)
        self.latest = sorted((own[-1] for own in self.copies.values()), key=_order)
        self.checksums = {arrival.sop_uid: arrival.checksum for arrival in self.latest}

    def read(self) -> None:
        """Read the headers. Raises TooLargeError."""
        kept, header_bytes, learnt = [arrival for arrival in self.latest if arrival.path], 0, {}
        if len(kept) > MAX_FRAMES:  # in practice a time series, which is not worth a person's time
            self.instances += filter(None, [self._instance(kept[0])])  # for its patient
            reason = f"{len(kept):,} images in one series are past the limit of {MAX_FRAMES:,}"
            raise TooLargeError(reason, failed=False)
        for arrival in kept:
            if (instance := self._instance(arrival)) is None:
                continue
            if (header_bytes := header_bytes + instance.header.index.end) > MAX_HEADERS_MB << 20:
                reason = f"the series' headers are past the limit of {MAX_HEADERS_MB} MB"
                raise TooLargeError(reason, failed=True)
            self.instances.append(instance)
            if arrival.checksum is None:
                self.checksums[arrival.sop_uid] = learnt[_order(arrival)] = instance.checksum()
        if learnt:
            self.ledger.arrivals.keep_checksums(learnt)

    def transfer(self, stack: Stack) -> Transfer:
        """Collect the facts about a stack's arrival, from which `holds` decides.

        Missing slices count only for a stack of single slices, and not for an object that is whole.
        """
        own = [self.copies[instance.sop_uid] for instance in stack.instances]
        latest = [copies[-1] for copies in own]
        sent = sorted((arrival for copies in own for arrival in copies), key=_order)
        titles = dict.fromkeys((a.calling_ae, a.called_ae) for a in reversed(sent))
        transfer = Transfer(
            titles=tuple(reversed(titles)),
            checksum=digest_of(sorted(str(self.checksums[each.sop_uid]) for each in latest)),
            corrected=any(map(self.ledger.history.is_outdated, {each.details for each in latest})),
        )
        is_whole = stack.first.instance.is_whole
        return transfer if is_whole else self._with_absences(transfer, min(map(_order, latest)))

    def checksum_of(self, paths: Sequence[Path]) -> str | None:
        """Compute `Transfer.checksum` for these files of the spool. Returns None if one is gone."""
        try:
            own = (read_instance(self.root / path).checksum() for path in set(paths))
            return digest_of(sorted(own))
        except UnreadableError:
            return None

    def _with_absences(self, transfer: Transfer, oldest: int) -> Transfer:
        """Add the counts of missed, lost and moved slices.

        `oldest` is the ID of the stack's first arrival, and a slice that moved to another series
        before that does not count.
        """
        missed, interrupted = self.ledger.arrivals.missed(self.batch)
        absent = [a for a in self.latest if a.is_slice and not a.path]
        broken = sum(arrival.is_slice for arrival, _ in self.unreadable)
        broken += sum(each.lacks_pixels for each in self.instances)
        return replace(
            transfer,
            missed=missed + broken,
            interrupted=interrupted,
            gone=sum(not a.moved_by for a in absent) + sum(a.is_slice for a in self.lost),
            moved=sum((a.moved_by or 0) > oldest for a in absent),
        )

    def _instance(self, arrival: Arrival) -> Instance | None:
        path = self.root / str(arrival.path)
        try:
            return read_instance(path)
        except UnreadableError as error:
            if path.exists():
                self.unreadable.append((arrival, str(error)))
            else:
                self.lost.append(arrival)
            return None


def _order(arrival: Arrival) -> int:
    return arrival.id or 0

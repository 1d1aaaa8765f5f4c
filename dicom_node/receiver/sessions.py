"""The open connections: how many there may be, and which series they are still sending."""

import math
import threading
import time
from dataclasses import dataclass, field

from dicom_node.receiver.partial_object import PartialObject
from dicom_node.upper_layer.link import Link

MOST_WAITING = 128


@dataclass(eq=False)
class Session:
    link: Link
    admitted: bool = False
    storing: PartialObject | None = None  # the start of the object that it is in the middle of
    last_stored: float = -math.inf
    series: dict[str, float] = field(default_factory=dict)  # when each last got a slice

    def stored(self, series_uid: str | None, *, quiet_seconds: float) -> None:
        """Note that an object was stored.

        A series counts as finished once the sender has sent only other things for a whole quiet
        time.
        """
        self.last_stored = now = time.monotonic()
        recent = {uid: last for uid, last in self.series.items() if now - last <= quiet_seconds}
        self.series = recent if series_uid is None else recent | {series_uid: now}


class Sessions:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._open: list[Session] = []

    def open(self, link: Link) -> Session:
        """Register a new connection.

        If too many have not yet been admitted, the oldest is dropped, so that silent connections
        can't keep out a peer.
        """
        with self._changed:
            waiting = [session for session in self._open if not session.admitted]
            if len(waiting) >= MOST_WAITING:
                waiting[0].link.hang_up()
                self._open.remove(waiting[0])
            self._open.append(session := Session(link))
            return session

    def admit(self, session: Session, *, most: int) -> bool:
        with self._changed:
            session.admitted = sum(other.admitted for other in self._open) < most
            return session.admitted

    def close(self, session: Session) -> None:
        with self._changed:
            if session in self._open:
                self._open.remove(session)
            self._changed.notify_all()

    def still_sending(self, *, stall_seconds: float) -> set[str]:
        """The UIDs of the series that an open association may add to.

        One that is kept open with echoes alone stops counting after `stall_seconds`.
        """
        since = time.monotonic() - stall_seconds
        with self._changed:
            active = [s for s in self._open if s.storing or s.last_stored > since]
        # A sender that opens an association for each image may stall in its only one.
        begun = (
            partial_object.series_uid() for session in active if (partial_object := session.storing)
        )
        return {uid for session in active for uid in session.series}.union(filter(None, begun))

    def drain(self, seconds: float) -> None:
        """Give the associations time to end by themselves, then end them."""
        with self._changed:
            self._changed.wait_for(lambda: not any(s.admitted for s in self._open), seconds)
            for session in self._open:
                session.link.hang_up()
            self._changed.wait_for(lambda: not self._open, seconds)

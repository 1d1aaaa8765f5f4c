"""Who is logged in, and who has guessed too often. Both are forgotten at a restart."""

import hmac
import math
import secrets
import threading
from collections import deque
from dataclasses import dataclass, field

from dicom_node.ledger import Ledger
from dicom_node.web.password import Hash, PasswordFile

IDLE_SECONDS = 3600
LONGEST_SECONDS = 12 * 3600
GUESSES = {60: 5, 3600: 20}  # seconds → the wrong passwords that one address may try in them


class ThrottledError(Exception):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"too many wrong passwords: try again in {seconds} seconds")
        self.seconds = seconds


@dataclass(frozen=True)
class Notice:
    """What an action came to, shown once on the next page."""

    text: str
    ok: bool = True


@dataclass
class Session:
    password: Hash | None  # a new password ends the session
    started: float
    active: float
    key: str = field(default_factory=secrets.token_urlsafe)  # the cookie
    token: str = field(default_factory=secrets.token_urlsafe)  # in each form, against CSRF
    notice: Notice | None = None


class Logins:
    def __init__(self, password: PasswordFile, ledger: Ledger) -> None:
        self.password = password
        self._ledger = ledger
        self._sessions: dict[str, Session] = {}
        self._failures: deque[tuple[float, str]] = deque(maxlen=20_000)
        self._checking = threading.Lock()  # one hash at a time, and no guesses side by side
        self._secret = secrets.token_bytes()
        self._proven: tuple[Hash, bytes] | None = None

    def check(self, password: str, address: str) -> bool:
        """Whether it is the password. Raises ThrottledError, without looking, after too many."""
        with self._checking:
            now, stored = self._ledger.now(), self.password.read()
            if pause := self._pause(address, now):
                raise ThrottledError(pause)
            if stored is None:
                return False
            # A script that polls with the right password pays for the slow hash only once.
            proof = (stored, hmac.digest(self._secret, password.encode(), "sha256"))
            if proof == self._proven or stored.matches(password):
                self._proven = proof
                return True
            self._failures.append((now, address))
        self._ledger.audit.record(actor_at(address), "login refused", "wrong password")
        return False

    def open(self, address: str) -> Session:
        now = self._ledger.now()
        for key in list(self._sessions):
            self.find(key)
        session = Session(self.password.read(), started=now, active=now)
        self._sessions[session.key] = session
        self._ledger.audit.record(actor_at(address), "logged in")
        return session

    def find(self, key: str) -> Session | None:
        """Drops a session that has run out."""
        if (session := self._sessions.get(key)) is None:
            return None
        ends = min(session.active + IDLE_SECONDS, session.started + LONGEST_SECONDS)
        if self._ledger.now() < ends and session.password == self.password.read():
            return session
        self.close(session)
        return None

    def close(self, session: Session) -> None:
        self._sessions.pop(session.key, None)

    def _pause(self, address: str, now: float) -> int:
        """How many seconds the address must wait before its next try."""
        times = [time for time, guesser in self._failures if guesser == address]
        ends = [times[-most] + seconds for seconds, most in GUESSES.items() if len(times) >= most]
        return math.ceil(max([now, *ends]) - now)


def actor_at(address: str) -> str:
    """The console's user, for the audit trail."""
    return f"console:{address}"

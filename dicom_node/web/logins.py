"""Who is logged in, and who has guessed too often. Both are forgotten when the node restarts."""

import hmac
import math
import secrets
import threading
from collections import deque
from dataclasses import dataclass, field

from dicom_node.ledger import Ledger
from dicom_node.web.interrupted import Interrupted
from dicom_node.web.users import FIRST_USER, Hash, User, Users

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
    user: User  # any change to the user ends the session
    started: float
    active: float
    is_signed_on: bool = False  # by the proxy, so there is no cookie
    key: str = field(default_factory=secrets.token_urlsafe)  # the cookie
    token: str = field(default_factory=secrets.token_urlsafe)  # in each form, against CSRF
    notice: Notice | None = None
    interrupted: Interrupted | None = None


class Logins:
    def __init__(self, users: Users, ledger: Ledger) -> None:
        self._users = users
        self._ledger = ledger
        self._sessions: dict[str, Session] = {}
        self._signed_on: dict[str, str] = {}  # a user's name → the key of their session
        self._failures: deque[tuple[float, str]] = deque(maxlen=20_000)
        self._checking = threading.Lock()  # one hash at a time, and no guesses side by side
        self._signing_on = threading.Lock()
        self._secret = secrets.token_bytes()
        self._proven: set[tuple[Hash, bytes]] = set()

    def check(self, name: str, password: str, address: str) -> User | None:
        """The user, if that is their password. Raises ThrottledError, unseen, after too many."""
        with self._checking:
            now, user = self._ledger.now(), self._users.find(name.strip() or FIRST_USER)
            if pause := self._pause(address, now):
                raise ThrottledError(pause)
            stored = (user and user.password) or Hash()  # an unknown name takes as long
            # A script that polls with the right password pays for the slow hash only once.
            proof = (stored, hmac.digest(self._secret, password.encode(), "sha256"))
            if proof in self._proven or stored.matches(password):
                self._proven.add(proof)
                return user
            self._failures.append((now, address))
        # A name that is nobody's may be a password in the wrong field, so it is not recorded.
        why = f"wrong password for {user.name}" if user else "no such user"
        self._ledger.audit.record(actor_at(address), "login refused", why)
        return None

    def open(self, user: User, address: str, *, is_signed_on: bool = False) -> Session:
        now = self._ledger.now()
        for key in list(self._sessions):
            self.find(key)
        session = Session(user, started=now, active=now, is_signed_on=is_signed_on)
        self._sessions[session.key] = session
        how = "by single sign-on" if is_signed_on else ""
        self._ledger.audit.record(actor_at(address, user), "logged in", how)
        return session

    def sign_on(self, user: User, address: str) -> Session:
        """The session of a user for whom the proxy vouches."""
        with self._signing_on:
            if (session := self.find(self._signed_on.get(user.name, ""))) is None:
                session = self.open(user, address, is_signed_on=True)
                self._signed_on[user.name] = session.key
        return session

    def find(self, key: str) -> Session | None:
        """Return the session with this key, unless it has run out, in which case it is closed."""
        if (session := self._sessions.get(key)) is None:
            return None
        ends = min(session.active + IDLE_SECONDS, session.started + LONGEST_SECONDS)
        if self._ledger.now() < ends and session.user == self._users.find(session.user.name):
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


def actor_at(address: str, user: User | None = None) -> str:
    """Who is at the console, for the audit trail."""
    return f"{user.name} at console:{address}" if user else f"console:{address}"

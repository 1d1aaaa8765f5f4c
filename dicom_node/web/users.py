"""The console's users. Their passwords are kept as salted scrypt hashes in the data folder."""

import hashlib
import hmac
import json
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from dicom_node.config.locking import editing
from dicom_node.config.rewrite import rewrite
from dicom_node.errors import ConfigError
from dicom_node.ledger.audit import Audit

SHORTEST, LONGEST = 8, 1024
FIRST_USER = "admin"


class Role(StrEnum):
    ADMIN = "admin"
    REVIEWER = "reviewer"


class Hash(BaseModel, frozen=True):
    """A salted scrypt hash.

    Its costs are one of the sets that OWASP advises, and take 32 MB a try.
    """

    n: int = 2**15
    r: int = 8
    p: int = 3
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    scrypt: str = ""

    @classmethod
    def new(cls, password: str) -> Self:
        if not SHORTEST <= len(password) <= LONGEST:
            raise ConfigError(f"a password has {SHORTEST} to {LONGEST} characters")
        fresh = cls()
        return fresh.model_copy(update={"scrypt": fresh.of(password)})

    def of(self, password: str) -> str:
        typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
        salt = self.salt.encode()
        return hashlib.scrypt(typed, salt=salt, n=self.n, r=self.r, p=self.p, maxmem=2**28).hex()

    def matches(self, password: str) -> bool:
        return hmac.compare_digest(self.of(password), self.scrypt)


class User(BaseModel, frozen=True):
    """A user without a password comes in only by single sign-on."""

    name: str
    role: Role
    password: Hash | None = None

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN


class Stored(BaseModel):
    """The file. Format 1 held a single hash, which is the password of the first user."""

    format: Literal[2] = 2
    users: list[User]


class Users:
    """Each change says what it did and is audited, or raises ConfigError. Names ignore case."""

    def __init__(self, data_dir: Path, audit: Audit) -> None:
        self.path = data_dir / "password.json"
        self._audit = audit

    def all(self) -> list[User]:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] == 1:
                return [User(name=FIRST_USER, role=Role.ADMIN, password=Hash(**stored))]
            return Stored(**stored).users
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ConfigError(f"cannot read {self.path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError):
            raise ConfigError(
                f"{self.path} is damaged, or needs a newer dicom-node: "
                "restore it, or delete it and add the users again"
            ) from None

    def usable(self) -> list[User]:
        """Return the users, or none while their file can't be read, which keeps every page shut."""
        try:
            return self.all()
        except ConfigError:
            return []

    def find(self, name: str) -> User | None:
        return next((user for user in self.usable() if _key(user.name) == _key(name)), None)

    def add(self, name: str, role: Role, password: Hash | None, *, actor: str) -> str:
        with self._changing() as users:
            if _key(check_name(name)) in users:
                raise ConfigError(f"there is a user named {name} already")
            users[_key(name)] = User(name=name, role=role, password=password)
        return self._done(actor, f"added user {name} ({role})")

    def set_password(self, name: str, password: Hash, *, actor: str) -> str:
        self._update(name, password=password)
        return self._done(actor, f"set the password of {name}")

    def set_role(self, name: str, role: Role, *, actor: str) -> str:
        self._update(name, role=role)
        return self._done(actor, f"gave {name} the role {role}")

    def remove(self, name: str, *, actor: str) -> str:
        with self._changing() as users:
            del users[_known(name, users)]
        return self._done(actor, f"removed user {name}")

    def _update(self, name: str, **changes: object) -> None:
        with self._changing() as users:
            key = _known(name, users)
            users[key] = users[key].model_copy(update=changes)

    @contextmanager
    def _changing(self) -> Iterator[dict[str, User]]:
        with editing(self.path):
            users = {_key(user.name): user for user in self.all()}
            yield users
            rewrite(self.path, Stored(users=list(users.values())).model_dump_json())

    def _done(self, actor: str, what: str) -> str:
        self._audit.record(actor, "configured", what)
        return what


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@'-]{0,63}", name):
        raise ConfigError("a user's name is up to 64 letters, digits and the signs . _ - ' @")
    return name


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _known(name: str, users: dict[str, User]) -> str:
    if _key(name) not in users:
        known = ", ".join(user.name for user in users.values()) or "none"
        raise ConfigError(f"no user is named {name!r}; the users are: {known}")
    return _key(name)

"""The console's password, kept as a salted scrypt hash in the data folder."""

import hashlib
import hmac
import secrets
import unicodedata
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from dicom_node.config.rewrite import rewrite
from dicom_node.errors import ConfigError

SHORTEST, LONGEST = 8, 1024


class Hash(BaseModel, frozen=True):
    """The costs are one of the sets in OWASP's advice on password storage: 32 MB a try."""

    format: Literal[1] = 1
    n: int = 2**15
    r: int = 8
    p: int = 3
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    scrypt: str = ""

    def of(self, password: str) -> str:
        typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
        salt = self.salt.encode()
        return hashlib.scrypt(typed, salt=salt, n=self.n, r=self.r, p=self.p, maxmem=2**28).hex()

    def matches(self, password: str) -> bool:
        return hmac.compare_digest(self.of(password), self.scrypt)


class PasswordFile:
    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "password.json"

    def set(self, password: str) -> None:
        if not SHORTEST <= len(password) <= LONGEST:
            raise ConfigError(f"a password has {SHORTEST} to {LONGEST} characters")
        fresh = Hash()
        hashed = fresh.model_copy(update={"scrypt": fresh.of(password)})
        rewrite(self.path, hashed.model_dump_json())

    def read(self) -> Hash | None:
        """None while there is no password to compare with, which keeps every page shut."""
        try:
            return Hash.model_validate_json(self.path.read_bytes())
        except (OSError, ValidationError):
            return None

"""What stored and transmitted values have in common."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value that is kept as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def digest_of(*parts: object) -> str:
    """The SHA-256, in hexadecimal, of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

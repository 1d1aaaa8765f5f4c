"""UIDs that are derived from the very bytes which they name.

Objects are built with placeholders. Once they are encoded, a digest of their bytes decides the
UID that takes each placeholder's place. So one UID is one sequence of bytes, whatever machine,
library or version wrote it, and the same bytes get the same UID again.
"""

import hashlib
import re
import uuid
from collections.abc import Sequence

from dicom_node.records import digest_of

# Each has the length of a derived UID, and lies above the range of UUIDs, so no real UID is one.
PLACEHOLDER_ROOT = "2.25.9081726354453627189"
PLACEHOLDER = re.compile(re.escape(PLACEHOLDER_ROOT).encode() + rb"\d{20}")


def derived_uid(*parts: object) -> str:
    """A UID under the UUID root that depends on these values alone."""
    return f"2.25.{_uuid(*parts)}"


def placeholder(*parts: object) -> str:
    """Return a stand-in for the UID of the part of a result that these values name."""
    return f"{PLACEHOLDER_ROOT}{_uuid(*parts) % 10**20:020}"


class FinalUids:
    """The UIDs that replace the placeholders in some encoded objects.

    The objects may refer to each other, but to no other object with a placeholder.
    """

    def __init__(self, objects: Sequence[bytes], key: str) -> None:
        """`key` is their result's, so that two results share no UID even if they look the same."""
        self._digests = [key, *(hashlib.sha256(each).hexdigest() for each in objects)]

    def uid(self, placeholder: str) -> str:
        return f"2.25.{_uuid(self._digests, placeholder) | 1 << 127}"  # always of 39 digits

    def filled_in(self, encoded: bytes) -> bytes:
        """Return an encoded object with each placeholder replaced by its final UID."""
        return PLACEHOLDER.sub(lambda found: self.uid(found[0].decode()).encode(), encoded)


def _uuid(*parts: object) -> int:
    return uuid.uuid5(uuid.NAMESPACE_OID, digest_of(*parts)).int

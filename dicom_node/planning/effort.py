"""A bound on the work of parsing a header, which its size alone does not give.

Eight bytes make an empty item, for which pydicom builds an object of a kilobyte.
"""

from types import SimpleNamespace
from typing import BinaryIO, cast

from dicom_node.planning.limits import MAX_PARSING_STEPS


class TooIntricateError(ValueError):
    """The parser has used up its steps."""


class Effort:
    """Steps shared by all the streams that it meters.

    A step is pydicom asking where it is: once or twice an element, and several times an item.
    """

    def __init__(self) -> None:
        self._left = MAX_PARSING_STEPS

    def metered(self, stream: BinaryIO) -> BinaryIO:
        def tell() -> int:
            self._left -= 1
            if self._left < 0:
                raise TooIntricateError
            return stream.tell()

        return cast(BinaryIO, SimpleNamespace(read=stream.read, seek=stream.seek, tell=tell))

"""Headers that are within the limit on bytes, and made to be as costly as they can be."""

import struct
import subprocess
import sys

import pytest

from kit.phantoms import Geometry, enhanced, save, slices

SIZE = 60 * 2**20
UNDEFINED = 2**32 - 1
PLAN_IN_LITTLE_MEMORY = """
import resource, sys
from pathlib import Path
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.planning.plan import plan

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30,) * 2)
try:
    print(plan([read_instance(Path(sys.argv[1]))], [], {})[0].reason)
except UnreadableError as error:
    print(error)
"""


def opening(tag, length):
    return struct.pack("<HHI", tag >> 16, tag & 0xFFFF, length)


def empty_items():
    return opening(0xFFFEE000, 0) * (SIZE // 8)


BOMBS = {
    "items": (lambda: opening(0x52009230, UNDEFINED) + empty_items(), "more elements"),
    "lazy items": (
        lambda: opening(0x52009230, SIZE) + empty_items(),
        "more than the node will read",
    ),
    "elements": (
        lambda: b"".join(opening(0x10011000 + 2 * n, 0) for n in range(2_500_000)),
        "more elements",
    ),
    "values": (
        lambda: opening(0x00200032, SIZE) + b"1\\" * (SIZE // 2),
        "no usable position",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on memory as Linux does")
@pytest.mark.parametrize(("bomb", "reason"), BOMBS.values(), ids=BOMBS)
def test_a_costly_header_is_given_up_on(tmp_path, bomb, reason):
    source = enhanced(slices(Geometry(shape=(2, 2))), PerFrameFunctionalGroupsSequence=None)
    source.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2"
    (path,) = save([source], tmp_path)
    content = path.read_bytes()
    pixels = content.index(opening(0x7FE00010, 200))
    path.write_bytes(content[:pixels] + bomb() + content[pixels:])
    command = [sys.executable, "-c", PLAN_IN_LITTLE_MEMORY, path]
    assert reason in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    path.unlink()

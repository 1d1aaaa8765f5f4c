"""The most that the node will read or decode, each checked before the memory is asked for."""

MAX_HEADER_BYTES = 64 * 2**20
MAX_HEADER_INFLATION = 50  # times the size of a deflated file, pixels included
MAX_PARSING_STEPS = 2_000_000  # see parser.py
MAX_TEXT_BYTES, MAX_VALUES = 10_240, 20  # of an attribute that is read as text or numbers
MAX_FRAMES = 10_000
MAX_VOXELS = 2048 * 512 * 512
MAX_FRAME_PIXELS = 8192 * 8192


def excess(frames: int, rows: int, columns: int, samples: int) -> str | None:
    """Why a stack of this size is refused, or None if it is within the limits."""
    if frames > MAX_FRAMES:
        return f"{frames:,} frames are past the limit of {MAX_FRAMES:,}"
    if rows * columns > MAX_FRAME_PIXELS:
        return f"a frame of {columns}×{rows} is past the limit of {MAX_FRAME_PIXELS:,} pixels"
    if frames * rows * columns * samples > MAX_VOXELS:
        return (
            f"{frames:,} frames of {columns}×{rows} are past the limit of {MAX_VOXELS:,} voxels "
            f"({MAX_VOXELS // 512**2:,} slices of 512×512)"
        )
    return None

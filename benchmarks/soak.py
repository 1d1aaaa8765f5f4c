"""Run the full soak, as `make soak` does."""

import tempfile
from pathlib import Path

import typer

from kit.soak.run import soak


def main(images: int = 5000, senders: int = 20, faults: int = 50, seed: int = 0) -> None:
    """Run the soak on both transports. Exits with 1 if anything was lost or duplicated."""
    sound = True
    for transport in ("embedded", "redis"):
        with tempfile.TemporaryDirectory() as folder:
            sizes = {"images": images, "senders": senders, "faults": faults, "seed": seed}
            figures = soak(Path(folder), transport, **sizes, calm=True)
        print(transport, *(f"  {name}: {value}" for name, value in figures.items()), sep="\n")
        sound &= figures["lost"] == figures["duplicated"] == 0
    raise typer.Exit(int(not sound))


typer.run(main)

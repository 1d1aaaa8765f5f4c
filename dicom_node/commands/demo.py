"""`dicom-node demo`"""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="Where to save the results.")] = Path("demo-output"),
) -> None:
    """Route a real photograph through a node and a stand-in PACS, and save what comes back."""
    from rich.console import Console

    from dicom_node.demo.run import run_demo

    with Console(stderr=True).status("Starting a node and a stand-in PACS") as status:
        saved = run_demo(out, on_progress=status.update)
    print("The node segmented the photograph's vessels, and the PACS has the result:")
    for what, path in saved.items():
        print(f"  {path}  {what}")
    print("This is research software, not a medical device.")

"""The audit trail, and applying an edit made by hand."""

from fastapi import APIRouter, Request, Response

from dicom_node.web.console import TheConsole, TheEditor
from dicom_node.web.render import act, page

router = APIRouter()

EVENTS_SHOWN = 200


@router.get("/activity")
def activity(request: Request, console: TheConsole) -> Response:
    return page(request, "activity.html", events=console.ledger.audit.latest(EVENTS_SHOWN))


@router.post("/reload")
def reload(request: Request, editor: TheEditor) -> Response:
    editor.ledger.audit.record(editor.actor, "configured", "asked the node to read the file again")
    return act(request, lambda: f"asked to apply the file; {editor.reload()}", then="/activity")

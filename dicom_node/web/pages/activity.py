"""The audit trail, and applying an edit made by hand."""

from fastapi import APIRouter, Request, Response

from dicom_node.web.console import TheConsole, TheEditor
from dicom_node.web.render import act, page
from dicom_node.web.search import EventSearch

router = APIRouter()


@router.get("/activity")
def activity(request: Request, console: TheConsole) -> Response:
    search, error = EventSearch.typed(request)
    events, older = ([], None) if error else search.run(console.ledger)
    return page(request, "activity.html", search=search, events=events, older=older, error=error)


@router.post("/reload")
def reload(request: Request, editor: TheEditor) -> Response:
    editor.ledger.audit.record(editor.actor, "configured", "asked the node to read the file again")
    return act(request, lambda: f"asked to apply the file; {editor.reload()}", then="/activity")

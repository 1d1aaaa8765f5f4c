"""The console's addresses, and what it answers when a request goes wrong."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from dicom_node.errors import NodeError
from dicom_node.web import api, monitoring
from dicom_node.web.console import Console
from dicom_node.web.guard import check_token, guard
from dicom_node.web.pages import activity, jobs, login, models, peers, picture, routes, trial
from dicom_node.web.render import refusal

LARGEST_FORM = 64 << 10


def create_app(console: Console) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        max_body_size=LARGEST_FORM,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.console = console
    app.middleware("http")(guard)
    for kind in (HTTPException, RequestValidationError, NodeError):
        app.add_exception_handler(kind, _explain)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for unchecked in (monitoring, api, login, trial):  # the last two see to their own tokens
        app.include_router(unchecked.router)
    for part in (jobs, picture, peers, routes, models, activity):
        app.include_router(part.router, dependencies=[Depends(check_token)])
    return app


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException(status_code=404, detail="Not Found"):
            return refusal(request, 404, "there is no such page")
        case HTTPException():
            return refusal(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            first = error.errors()[0]
            return refusal(request, 400, f"{first['loc'][-1]}: {first['msg']}")
    return refusal(request, 409, str(error))

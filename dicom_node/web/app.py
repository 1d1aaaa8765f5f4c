"""The console's addresses, and what it answers when a request goes wrong."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from dicom_node.config.web import Web
from dicom_node.errors import NodeError
from dicom_node.web import api, monitoring
from dicom_node.web.console import Console
from dicom_node.web.guard import check_admin, check_token, guard
from dicom_node.web.interrupted import LARGEST_FORM
from dicom_node.web.logins import Notice
from dicom_node.web.pages import (
    account,
    activity,
    images,
    job,
    jobs,
    login,
    models,
    peers,
    review,
    routes,
    trial,
    users,
)
from dicom_node.web.render import refusal, tell


def create_app(console: Console, web: Web) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        max_body_size=LARGEST_FORM,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.console, app.state.web = console, web
    app.middleware("http")(guard)
    for kind in (HTTPException, RequestValidationError, NodeError):
        app.add_exception_handler(kind, _explain)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    token, admin = Depends(check_token), Depends(check_admin)
    for parts, checks in (
        ((monitoring, api, login), []),  # logging out checks its own token
        ((review, jobs, job, images, models, account), [token]),
        ((peers, routes, users, activity), [admin, token]),
        ((trial,), [admin]),  # it checks its token once it has bounded the upload
    ):
        for part in parts:
            app.include_router(part.router, dependencies=checks)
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
    _, section, *below = request.scope["path"].split("/")
    if below and section in ("peers", "routes"):  # such as the form of a peer that is gone
        return tell(request, Notice(str(error), ok=False), then=f"/{section}")
    return refusal(request, 503, str(error))

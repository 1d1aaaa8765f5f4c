"""Trying the routes on uploaded files. Only headers are read, and nothing is kept or sent."""

import asyncio
import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from dicom_node.config.schema import Config
from dicom_node.web.console import Console, TheConsole
from dicom_node.web.guard import check_token
from dicom_node.web.render import page

router = APIRouter()


@dataclass(frozen=True)
class Limits:
    files: int = 2000
    megabytes: int = 256
    minutes: int = 10


LIMITS = Limits()

_uploading = threading.Lock()  # one upload's memory and disk at most


@router.post("/routes/try", max_body_size=LIMITS.megabytes << 20)
async def try_routes(request: Request, console: TheConsole) -> Response:
    # The files are held twice for a moment, and must not eat the room that receiving needs.
    needed = console.config().limits.free_disk_mb + 2 * LIMITS.megabytes
    if shutil.disk_usage(console.data_dir).free >> 20 < needed:
        raise HTTPException(507, "the disk is too low for an upload: use `dicom-node inspect`")
    if not _uploading.acquire(blocking=False):
        raise HTTPException(429, "another upload is under way: try again in a moment")
    try:
        async with (
            asyncio.timeout(LIMITS.minutes * 60),
            request.form(max_files=LIMITS.files, max_fields=10) as form,
        ):
            await check_token(request)
            return await run_in_threadpool(_decide, request, console, form)
    except TimeoutError:
        raise HTTPException(408, f"the upload took over {LIMITS.minutes} minutes") from None
    finally:
        _uploading.release()


def _decide(request: Request, console: Console, form: FormData) -> Response:
    # These are large, and often never needed.
    from dicom_node.planning.plan import plan
    from dicom_node.reader.errors import UnreadableError
    from dicom_node.reader.instance import read_instance

    config, instances, unread, names = console.config(), [], [], {}
    titles = {key: str(form.get(key, "")).strip() for key in ("calling_ae", "called_ae")}
    titles["called_ae"] = titles["called_ae"] or config.node.ae_title
    if refused := _refusal(config, **titles):
        return page(request, "trial.html", refused=refused, caller=titles["calling_ae"])
    uploads = [f for f in form.getlist("files") if isinstance(f, UploadFile) and f.filename]
    with tempfile.TemporaryDirectory() as folder:
        for number, upload in enumerate(uploads):
            with (path := Path(folder, str(number))).open("wb") as file:
                shutil.copyfileobj(upload.file, file)
            names[path] = upload.filename
            try:
                instances.append(read_instance(path))
            except UnreadableError as error:
                unread.append((upload.filename, str(error)))
        stacks = plan(instances, config.routes, config.bundles, **titles)
    named = [(each, [names[own.path] for own in each.stack.instances]) for each in stacks]
    return page(request, "trial.html", stacks=named, unread=unread, refused="")


def _refusal(config: Config, *, calling_ae: str, called_ae: str) -> str:
    """Why the node would turn away a caller with these titles. No title stands for any peer's."""
    from dicom_node.receiver.admission import RefusedError, peers_titled

    known = next((peer.ae_title for peer in config.peers.values() if peer.ae_title), "")
    try:
        peers_titled(calling_ae or known, called_ae, config)
    except RefusedError as error:
        return str(error)
    return ""

"""A form that was posted after its session had ended. It is shown again, and never carried out."""

import re
import threading
from dataclasses import dataclass
from typing import Self

from fastapi import Request
from starlette.datastructures import FormData

LARGEST_FORM = 64 << 10
MOST_KEPT = 64
SHEET = re.compile(r"/(peers|routes)(/new|/[^/]+/edit)")  # a form that posts to its own page


@dataclass(frozen=True)
class Interrupted:
    """`page` is the path of the page to come back to, and `typed` what its form held."""

    page: str
    action: str
    typed: FormData

    @classmethod
    async def of(cls, request: Request) -> Self:
        path, length = request.scope["path"], request.headers.get("Content-Length", "")
        is_plain = request.headers.get("Content-Type") == "application/x-www-form-urlencoded"
        if not SHEET.fullmatch(path):
            page = re.match(r"/jobs/\d+|/(peers|routes|users|account)\b", path)
            return cls(page[0] if page else "/", path.rpartition("/")[2], FormData())
        is_small = length.isdecimal() and int(length) <= LARGEST_FORM
        fields = (await request.form()).multi_items() if is_plain and is_small else []
        return cls(path, "save", FormData(fields))

    @property
    def message(self) -> str:
        return f"your session had ended, so nothing was done ({self.action[:20]}): do it again"


class AwaitingLogin:
    """The interrupted forms of browsers that are at the login page, by their old cookie."""

    def __init__(self) -> None:
        self._forms: dict[str, Interrupted] = {}
        self._lock = threading.Lock()

    def keep(self, cookie: str, form: Interrupted) -> None:
        with self._lock:
            self._forms[cookie] = form
            if len(self._forms) > MOST_KEPT:
                del self._forms[next(iter(self._forms))]

    def peek(self, cookie: str) -> Interrupted | None:
        return self._forms.get(cookie)

    def take(self, cookie: str) -> Interrupted | None:
        with self._lock:
            return self._forms.pop(cookie, None)

"""A DICOMweb server as a destination (STOW-RS, PS3.18 section 10.5).

It is one POST, made with requests: dicomweb-client uses a fixed multipart boundary, which a
header's text could contain, and takes some partial failures for success.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import requests
from pydicom.tag import Tag
from pydicom.uid import UID

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.config.values import is_loopback
from dicom_node.sender.errors import ClassRefusedError, PeerError, UnreachableError

CLASS_NOT_SUPPORTED = 0x0122


@contextmanager
def connect(
    config: Config, peer: Peer, sop_classes: Iterable[str]
) -> Iterator[Callable[[Path, UID], str]]:
    """Gives a function that stores one object and returns the server's warning, if any."""
    with requests.Session() as session:
        yield partial(_store, partial(_request, session, config, peer, "POST"))


def echo(config: Config, peer: Peer) -> None:
    """DICOMweb has no echo: search for a study that cannot exist."""
    with requests.Session() as session:
        response = _request(session, config, peer, "GET", params={"StudyInstanceUID": "2.25.0"})
    if not response.ok:
        raise PeerError(f"the server is there, but answers a search with {response.status_code}")
    if response.status_code != 204 and "dicom" not in response.headers.get("Content-Type", ""):
        raise UnreachableError("the url is not a DICOMweb root: it answers, but not in DICOM JSON")


def _store(post: Callable[..., requests.Response], file: Path, sop_class: UID) -> str:
    boundary = secrets.token_hex(16)
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
    body = opening + file.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
    response, name = post(data=body, headers={"Content-Type": kind}), sop_class.name
    answer = _answer(response)
    for failure in _values(answer, "FailedSOPSequence"):
        if (reason := _code(failure, "FailureReason")) == CLASS_NOT_SUPPORTED:
            raise ClassRefusedError(f"the server does not take {name}")
        raise PeerError(f"it answered {name} with failure 0x{reason:04X}")
    stored = _values(answer, "ReferencedSOPSequence")
    is_a_page = "html" in response.headers.get("Content-Type", "")  # a proxy's login, say
    if not (response.ok and stored) and (response.status_code != 200 or is_a_page):
        raise PeerError(f"it did not confirm storing {name} (HTTP {response.status_code})")
    warning = _code(stored[0], "WarningReason") if stored else 0
    return f"with warning 0x{warning:04X}" if warning else ""


def _answer(response: requests.Response) -> object:
    """Servers send the one data set of DICOM JSON bare, or in a list."""
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return None
    return body[0] if body and isinstance(body, list) else body


def _values(dataset: object, keyword: str) -> list[object]:
    """Empty where the answer is not DICOM JSON."""
    element = dataset.get(Tag(keyword).json_key) if isinstance(dataset, dict) else None
    values = element.get("Value") if isinstance(element, dict) else None
    return values if isinstance(values, list) else []


def _code(item: object, keyword: str) -> int:
    written = str(next(iter(_values(item, keyword)), ""))
    return int(written[:5]) if written.isdecimal() else 0


def _request(
    session: requests.Session,
    config: Config,
    peer: Peer,
    method: str,
    *,
    data: bytes | None = None,
    params: dict[str, str] | None = None,
    headers: dict[str, str] | None = None,
) -> requests.Response:
    """The server's own words are never passed on, as they may name the patient."""
    headers = {"Accept": "application/dicom+json", **(headers or {})}
    if authorization := peer.authorization():
        headers["Authorization"] = authorization
        session.auth = lambda request: request  # or a .netrc file would replace the token
    host = (peer.url and peer.url.host) or ""
    try:
        response = session.request(
            method,
            f"{str(peer.url).rstrip('/')}/studies",
            proxies={"no_proxy": host.strip("[]")} if is_loopback(host) else None,
            params=params,
            data=data,
            headers=headers,
            timeout=config.limits.stall_seconds,
            allow_redirects=False,  # results go where the admin said, and nowhere else
        )
    except requests.exceptions.SSLError:
        raise UnreachableError(
            "TLS: the server's certificate is not trusted, or it does not speak https"
        ) from None
    except (requests.exceptions.InvalidHeader, UnicodeError):
        raise UnreachableError("the token is not one line of ASCII") from None
    except requests.RequestException:
        raise UnreachableError("unreachable: no connection, or no answer in time") from None
    if (status := response.status_code) in (401, 403):
        why = "refuses our token" if peer.token else "wants a token"
        raise UnreachableError(f"the server {why} (HTTP {status})")
    if response.is_redirect or status == 404:
        raise UnreachableError(f"the url is not a DICOMweb root (HTTP {status})")
    if status in (502, 503, 504):
        raise UnreachableError(f"the server is unavailable (HTTP {status})")
    return response

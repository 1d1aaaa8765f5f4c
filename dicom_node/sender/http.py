"""Requests to a DICOMweb server, bounded in time and size.

The server's own words are never passed on, as they may name the patient.
"""

import http.client
import io
import socket
import time
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from dicom_node.config.peer import Peer
from dicom_node.config.values import is_loopback
from dicom_node.sender.errors import UnreachableError

LARGEST_ANSWER = 1 << 20
MEDIA_TYPES = ("application/dicom+json", "application/dicom+xml")
UNAVAILABLE = (408, 429, 502, 503, 504)


class Server(requests.Session):
    def __init__(self, peer: Peer, seconds: float) -> None:
        super().__init__()
        self._peer, self._seconds = peer, seconds
        for scheme in ("http://", "https://"):
            self.mount(scheme, _Adapter())

    def search(self, resource: str, **keys: str) -> requests.Response:
        return self._ask("GET", resource, params=keys)

    def store(self, body: bytes, content_type: str) -> requests.Response:
        return self._ask("POST", "studies", body=body, headers={"Content-Type": content_type})

    def _ask(
        self,
        method: str,
        resource: str,
        *,
        body: bytes = b"",
        params: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> requests.Response:
        """Ask for one media type at a time, as some servers understand no list of them."""
        url, host = str(self._peer.url).rstrip("/"), (self._peer.url and self._peer.url.host) or ""
        if authorization := self._peer.authorization():
            self.headers["Authorization"] = authorization
            self.auth = lambda request: request  # or a .netrc file would replace the header
        try:
            for media_type in MEDIA_TYPES:
                response = self.request(
                    method,
                    f"{url}/{resource}",
                    proxies={"no_proxy": host.strip("[]")} if is_loopback(host) else None,
                    params=params,
                    data=io.BytesIO(body) if body else None,  # the time-out is then for each block
                    headers={"Accept": media_type, **(headers or {})},
                    timeout=self._seconds,
                    allow_redirects=False,  # results go where the admin said, and nowhere else
                )
                if response.status_code != 406:
                    break
        except requests.exceptions.SSLError:
            raise UnreachableError(
                "TLS: the server's certificate is not trusted, or it does not speak https"
            ) from None
        except (requests.exceptions.InvalidHeader, UnicodeError):
            raise UnreachableError("the token is not one line of ASCII") from None
        except requests.RequestException:
            raise UnreachableError("unreachable: no connection, or no answer in time") from None
        self._check(response)
        return response

    def _check(self, response: requests.Response) -> None:
        """Raise UnreachableError for an answer that any other request would get too."""
        if (status := response.status_code) in (401, 403):
            ours = "token" if self._peer.token else self._peer.user and "user and password"
            why = f"refuses our {ours}" if ours else "wants a token, or a user and password"
            raise UnreachableError(f"the server {why} (HTTP {status})")
        if response.is_redirect:
            raise UnreachableError(f"the url is not a DICOMweb root: it redirects (HTTP {status})")
        if status == 404:
            raise UnreachableError("the url is not a DICOMweb root (HTTP 404)")
        if status in UNAVAILABLE:
            raise UnreachableError(f"the server is unavailable (HTTP {status})")


class _Adapter(HTTPAdapter):
    """Limits the time for a whole answer.

    By itself, requests times each read alone, and would wait for any answer that trickles in.
    """

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        usual = type(pool).ConnectionCls
        pool.ConnectionCls = type(usual.__name__, (usual,), {"response_class": _Response})
        return pool


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_BoundedReader(self.fp.detach(), sock))


class _BoundedReader(io.RawIOBase):
    """Gives a whole answer, with its header, the time that its socket allows for one read."""

    def __init__(self, stream: io.RawIOBase, connection: socket.socket) -> None:
        self._stream, self._connection = stream, connection
        self._deadline = time.monotonic() + (connection.gettimeout() or 0)
        self._room = LARGEST_ANSWER

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (seconds := self._deadline - time.monotonic()) <= 0 or self._room <= 0:
            raise TimeoutError
        self._connection.settimeout(seconds)
        self._room -= (count := self._stream.readinto(buffer) or 0)
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()

"""Believing a declared proxy, and nobody else, about the browser and its user."""

from ipaddress import ip_address

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from dicom_node.config.web import Web


def behind_proxies(app: ASGIApp, web: Web) -> ASGIApp:
    """Notes whether a declared proxy is calling, before the browser's address replaces its own."""
    relayed: ASGIApp = ProxyHeadersMiddleware(app, list(map(str, web.proxies)))  # type: ignore[arg-type,assignment]

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        caller = scope.get("client")
        is_proxy = bool(caller and any(ip_address(caller[0]) in net for net in web.proxies))
        await (relayed if is_proxy else app)({**scope, "is_proxied": is_proxy}, receive, send)

    return serve


def signed_on_name(request: Request) -> str:
    """The name that the proxy vouches for, if any. Two headers give a name that is nobody's."""
    header = request.app.state.web.user_header
    if not (header and request.scope["is_proxied"] and request.scope["scheme"] == "https"):
        return ""
    names = ",".join(request.headers.getlist(header))
    return names.encode("latin-1").decode(errors="replace").strip()

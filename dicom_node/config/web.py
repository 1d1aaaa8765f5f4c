"""The `[web]` table."""

import ssl
from typing import Self

from pydantic import Field, IPvAnyNetwork, model_validator

from dicom_node.config.certificate import load_certificate
from dicom_node.config.values import FilePath, Host, Port, Section, is_loopback


class Web(Section):
    """Where the console listens. Off loopback it, or one of `proxies`, must speak HTTPS."""

    host: Host = "127.0.0.1"
    port: Port = 8080
    certificate: FilePath | None = None
    key: FilePath | None = None
    proxies: tuple[IPvAnyNetwork, ...] = ()
    user_header: str | None = Field(default=None, pattern=r"^[A-Za-z][A-Za-z0-9-]*$")

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        if not (is_loopback(self.host) or self.certificate or self.proxies):
            raise ValueError(
                f"on {self.host} the console needs HTTPS: set certificate and key, "
                "or list in proxies the address of a proxy that provides it"
            )
        if any(network.prefixlen == 0 for network in self.proxies):
            raise ValueError("proxies must name the proxy, not every address there is")
        if self.user_header and not self.proxies:
            raise ValueError("user_header is believed only from a proxy: list it in proxies")
        return self

    def https(self) -> ssl.SSLContext | None:
        """The context to serve with, from TLS 1.2 up. None without a certificate."""
        if self.certificate is None or self.key is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        load_certificate(context, self.certificate, self.key, table="web")
        return context

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

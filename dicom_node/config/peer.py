"""A peer: who may call the node, and where results go."""

from typing import Literal, Self

from pydantic import Field, HttpUrl, IPvAnyNetwork, model_validator

from dicom_node.config.values import AETitle, Host, Port, Section, is_loopback


class Peer(Section):
    """A DICOM peer (`ae_title`, `host`) or a DICOMweb destination (`url`).

    A DICOM peer without a `port` can send to the node but cannot be sent to.
    """

    ae_title: AETitle | None = None
    host: Host | None = None
    port: Port | None = None
    also_from: tuple[IPvAnyNetwork, ...] = ()
    tls: bool | None = None  # left out: on wherever [tls] is set
    url: HttpUrl | None = None
    token: str | None = Field(default=None, repr=False)
    seg_form: Literal["viewer", "strict"] = "viewer"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.url is None:
            if self.ae_title is None or self.host is None:
                raise ValueError("a peer needs ae_title and host, or a DICOMweb url")
            if self.token is not None:
                raise ValueError("token belongs to a peer with a DICOMweb url")
        elif self.ae_title or self.host or self.port or self.also_from or self.tls is not None:
            raise ValueError("a peer with a url takes only token and seg_form")
        elif self.url.username or self.url.password:
            raise ValueError("url must not hold credentials: use token")
        elif self.token and not (self.url.scheme == "https" or is_loopback(self.url.host or "")):
            raise ValueError("a token needs an https url, or it would travel in the clear")
        return self

    @property
    def takes_results(self) -> bool:
        return self.url is not None or self.port is not None

    @property
    def address(self) -> str:
        """Where the peer is, for people to read."""
        if self.url:
            return str(self.url)
        return f"{self.ae_title} at {self.host}" + (f":{self.port}" if self.port else "")

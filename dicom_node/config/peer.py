"""A peer: who may call the node, and where results go."""

from base64 import b64encode
from typing import Literal, Self

from pydantic import Field, HttpUrl, IPvAnyNetwork, model_validator

from dicom_node.config.values import AETitle, Host, Port, Section, is_loopback, with_secrets

SECRETS = frozenset({"token", "password"})  # the keys whose values are never shown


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
    user: str | None = Field(default=None, min_length=1)
    password: str | None = Field(default=None, repr=False)
    seg_form: Literal["viewer", "strict"] = "viewer"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.url is None:
            if self.ae_title is None or self.host is None:
                raise ValueError("a peer needs ae_title and host, or a DICOMweb url")
            if (self.token, self.user, self.password) != (None, None, None):
                raise ValueError("token, user and password belong to a peer with a DICOMweb url")
        elif self.ae_title or self.host or self.port or self.also_from or self.tls is not None:
            raise ValueError("a peer with a url takes only token, user, password and seg_form")
        else:
            self._check_credentials(self.url)
        return self

    def _check_credentials(self, url: HttpUrl) -> None:
        if url.username or url.password:
            raise ValueError("url must not hold credentials: use user and password, or token")
        if (self.user is None) != (self.password is None):
            raise ValueError("user and password go together")
        if self.user and self.token:
            raise ValueError("give either a token, or a user and password")
        if ":" in (self.user or ""):
            raise ValueError("HTTP allows no colon in a user's name")
        if (self.token or self.user) and not (url.scheme == "https" or is_loopback(url.host or "")):
            secret = "token" if self.token else "password"
            raise ValueError(f"a {secret} needs an https url, or it would travel in the clear")

    def authorization(self) -> str | None:
        """The HTTP header's value. Raises ConfigError if it names a variable that is not set."""
        if self.user:
            login = with_secrets(f"{self.user}:{self.password}")
            return f"Basic {b64encode(login.encode(errors='surrogateescape')).decode()}"
        return f"Bearer {with_secrets(self.token).strip()}" if self.token else None

    @property
    def takes_results(self) -> bool:
        return self.url is not None or self.port is not None

    @property
    def address(self) -> str:
        """Where the peer is, for people to read."""
        if self.url:
            return str(self.url)
        return f"{self.ae_title} at {self.host}" + (f":{self.port}" if self.port else "")

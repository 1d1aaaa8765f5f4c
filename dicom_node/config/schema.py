"""The whole configuration. docs/configuration.md describes each key."""

import re
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, model_validator

from dicom_node.config.peer import Peer
from dicom_node.config.values import AETitle, FilePath, Host, Port, Section
from dicom_node.config.web import Web
from dicom_node.errors import ConfigError
from dicom_node.planning.routes import Route
from dicom_node.records import digest_of
from segmentation.bundle import Bundle, BundleError, find_bundle


class Node(Section):
    ae_title: AETitle = "ADAPTSEG"
    extra_ae_titles: tuple[AETitle, ...] = ()
    host: Host = "127.0.0.1"
    port: Port = 11112
    data_dir: FilePath = Path("var")
    quiet_seconds: float = Field(default=30, ge=0)
    study_quiet_seconds: float | None = Field(default=None, ge=0)
    retention_days: float = Field(default=3, ge=0)
    mask_days: float = Field(default=180, ge=0)
    retry_hours: PositiveFloat = 72

    @property
    def titles(self) -> tuple[str, ...]:
        return (self.ae_title, *self.extra_ae_titles)

    @property
    def study_wait(self) -> float:
        """How many seconds a study that lacks some inputs waits for more series."""
        written = self.study_quiet_seconds
        return 10 * self.quiet_seconds if written is None else written


class Limits(Section):
    object_mb: PositiveInt = 2048
    free_disk_mb: int = Field(default=1024, ge=0)
    associations: int = Field(default=64, ge=1, le=256)
    stall_seconds: PositiveFloat = 60
    job_seconds: PositiveFloat = 600
    job_attempts: PositiveInt = 3


class Queue(Section):
    broker: str | None = Field(default=None, repr=False)
    workers: int = Field(default=1, ge=0)

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.broker is None and self.workers == 0:
            raise ValueError("workers = 0 needs a broker, or nothing would do the work")
        if self.broker is not None and not re.match(r"rediss?://|\$\{\w+\}$", self.broker):
            raise ValueError("broker must start with redis:// or rediss://, or be ${VARIABLE}")
        return self


class Tls(Section):
    certificate: FilePath
    key: FilePath
    ca: FilePath


class Config(Section):
    node: Node
    peers: dict[str, Peer] = Field(default_factory=dict)
    routes: tuple[Route, ...] = ()
    limits: Limits = Limits()
    queue: Queue = Queue()
    tls: Tls | None = None
    web: Web | None = None

    _base: Path | None = None

    @model_validator(mode="after")
    def _fits_together(self, info: ValidationInfo) -> Self:
        self._base = (info.context or {}).get("base")
        for name, peer in self.peers.items():
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise ValueError(f"peers.{name!r}: a peer's name is letters, digits, _ and -")
            if peer.tls and self.tls is None:
                raise ValueError(f"peers.{name}.tls: needs a [tls] table: certificate, key, ca")
        for number, route in enumerate(self.routes, 1):
            for name in route.send_to:
                if name not in self.peers:
                    raise ValueError(
                        f"routes[{number}].send_to: no peer is named {name!r}; "
                        f"the peers are: {', '.join(self.peers) or 'none'}"
                    )
                if not self.peers[name].takes_results:
                    raise ValueError(f"routes[{number}].send_to: peers.{name} needs a port")
        return self

    def uses_tls(self, peer: Peer) -> bool:
        return self.tls is not None and peer.tls is not False

    def bundle(self, model: str, *, key: str = "model") -> Bundle:
        try:
            return find_bundle(model, base=self._base)
        except BundleError as error:
            raise ConfigError(f"routes.{key}: {error}") from None

    @cached_property
    def bundles(self) -> dict[str, Bundle]:
        """The routes' models, by the name that each route gives. Read on first use."""
        return {route.model: self.bundle(route.model) for route in self.routes}

    @cached_property
    def shadows(self) -> dict[str, Bundle]:
        """As `bundles`, for the routes' shadow models."""
        found = {}
        for route in self.routes:
            if route.shadow:
                found[route.shadow] = shadow = self.bundle(route.shadow, key="shadow")
                if shadow.manifest.dimensions != self.bundles[route.model].manifest.dimensions:
                    raise ConfigError(
                        f"routes.shadow: of {route.shadow} and {route.model}, one takes volumes "
                        "and the other single images"
                    )
        return found

    @property
    def every_bundle(self) -> dict[str, Bundle]:
        """The live models and their shadows."""
        return self.bundles | self.shadows

    @cached_property
    def routing(self) -> str:
        """A digest of all that decides which model gets a stack, and what becomes of its result."""
        routes = [route.model_dump(mode="json") for route in self.routes]
        return digest_of(routes, [bundle.digest for bundle in self.bundles.values()])

"""Edits of the configuration file: validated, one at a time, audited, and applied at once."""

import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dicom_node.config import entries
from dicom_node.config.entries import Values
from dicom_node.config.load import parse_config, read_config_text
from dicom_node.config.locking import editing
from dicom_node.config.rewrite import rewrite
from dicom_node.config.values import VARIABLE
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.ledger.health import is_running
from dicom_node.ledger.signals import Signal
from dicom_node.records import digest_of

ANSWER_SECONDS = 15
NO_VARIABLES = "${NAME} can be set only on the node's host, in the file or with `dicom-node peers`"


@dataclass(frozen=True)
class Editor:
    """Each edit says what it did, or raises ConfigError and leaves the file as it was.

    Routes count from 1. An edit of one takes the `routes_version` that its author saw, and a
    change of a peer takes the peer as its author saw it.

    Attributes:
        may_name_variables: False for an author who is not trusted with the node's environment,
            and so must not have a `${NAME}` sent to an address of their choice.
    """

    path: Path
    ledger: Ledger
    actor: str
    may_name_variables: bool = True

    def written(self) -> dict[str, Any]:
        """The file's tables as they are written, with no defaults filled in."""
        text = read_config_text(self.path)
        parse_config(text, self.path)
        return {"peers": {}, "routes": []} | tomllib.loads(text)

    def peer(self, name: str) -> dict[str, Any]:
        if name not in (peers := self.written()["peers"]):
            known = ", ".join(peers) or "none"
            raise ConfigError(f"no peer is named {name!r}; the peers are: {known}")
        return peers[name]

    def route(self, number: int) -> dict[str, Any]:
        if not 1 <= number <= len(routes := self.written()["routes"]):
            raise ConfigError(f"there is no route {number}")
        return routes[number - 1]

    def routes_version(self) -> str:
        return digest_of(self.written()["routes"])

    def add_peer(self, name: str, values: Values) -> str:
        with self._locked():
            if name in self.written()["peers"]:
                raise ConfigError(f"there is a peer named {name} already")
            self._check_variables({}, values)
            return self._save(
                f"added peer {name}", lambda text: entries.add(text, "peers", values, name=name)
            )

    def change_peer(self, name: str, values: Values, *, seen: Values) -> str:
        with self._locked():
            if self.peer(name) != seen:
                raise ConfigError(f"the peer {name} has changed since you opened it: look again")
            self._check_variables(seen, values)
            what = f"changed peer {name} ({_differences(self.peer(name), values)})"
            return self._save(what, lambda text: entries.change(text, "peers", name, values))

    def remove_peer(self, name: str) -> str:
        with self._locked():
            self.peer(name)
            count = self.ledger.statistics.waiting_for_peers().get(name)
            waiting = f"; {count} result(s) that wait for it" if count else ""
            for number, route in enumerate(self.written()["routes"], 1):
                if name in route["send_to"]:
                    then = waiting and f"{waiting} will then follow that route"
                    raise ConfigError(
                        f"route {number} sends to {name}: change that route first{then}"
                    )
            what = f"removed peer {name}{waiting and f'{waiting} will not go there'}"
            return self._save(what, lambda text: entries.remove(text, "peers", name))

    def add_route(self, values: Values) -> str:
        with self._locked():
            what = f"added route {len(self.written()['routes']) + 1} ({values.get('model')})"
            return self._save(what, lambda text: entries.add(text, "routes", values))

    def change_route(self, number: int, values: Values, *, seen: str) -> str:
        with self._locked(seen):
            what = f"changed route {number} ({_differences(self.route(number), values)})"
            return self._save(what, lambda text: entries.change(text, "routes", number - 1, values))

    def remove_route(self, number: int, *, seen: str) -> str:
        with self._locked(seen):
            what = f"removed route {number} ({self.route(number)['model']})"
            return self._save(what, lambda text: entries.remove(text, "routes", number - 1))

    def raise_route(self, number: int, *, seen: str) -> str:
        with self._locked(seen):
            moved, passed = self.route(number)["model"], self.route(number - 1)["model"]
            what = f"moved route {number} ({moved}) above route {number - 1} ({passed})"
            return self._save(what, lambda text: entries.swap(text, "routes", number - 2))

    def reload(self) -> str:
        """Have the node read the file. Says how that went, or raises ConfigError if refused."""
        if not is_running(self.ledger):
            return "the node will use it from its next start"
        last = self.ledger.signals.latest(Signal.RELOADED)
        deadline = time.monotonic() + ANSWER_SECONDS
        self.ledger.signals.send(Signal.RELOAD)
        while (answer := self.ledger.signals.latest(Signal.RELOADED)) == last:
            if time.monotonic() > deadline:
                return "the node has not confirmed it yet"
            time.sleep(0.05)
        if answer.text:
            raise ConfigError(f"the node keeps its old settings: {answer.text}")
        return "the node is using it now"

    def _save(self, what: str, edit: Callable[[str], str]) -> str:
        old = read_config_text(self.path)
        new = edit(old if old.endswith("\n") else f"{old}\n")
        # Secrets are left for the node to check: a shell need not have the node's environment.
        _ = parse_config(new, self.path).every_bundle
        self._replace(old, new)
        try:
            effect = self.reload()
        except ConfigError:
            self._replace(new, old)
            with suppress(ConfigError):  # an edit by hand may be what the node refuses
                self.reload()  # so that its last answer is about the file as it stands
            raise
        self.ledger.audit.record(self.actor, "configured", what)
        return f"{what}; {effect}"

    def _replace(self, expected: str, text: str) -> None:
        """An editor of text takes no lock, so the file is looked at once more."""
        if read_config_text(self.path) != expected:
            raise ConfigError(f"{self.path.name} was edited by hand just now: look at it again")
        rewrite(self.path, text)

    def _check_variables(self, old: Values, new: Values) -> None:
        if not self.may_name_variables and (key := newly_named_variable(old, new)):
            raise ConfigError(f"{key}: {NO_VARIABLES}")

    @contextmanager
    def _locked(self, seen: str | None = None) -> Iterator[None]:
        with editing(self.path):
            if seen is not None and seen != self.routes_version():
                raise ConfigError("the routes have changed since you opened them: look again")
            yield


def newly_named_variable(old: Values, new: Values) -> str | None:
    """The key of a peer by which an environment variable would go where it did not before."""
    for key, value in new.items():
        is_kept = value == old.get(key) and new.get("url") == old.get("url")
        if VARIABLE.search(str(value)) and not is_kept:
            return key
    return None


def _differences(old: Values, new: Values) -> str:
    """Name the keys that differ, without their values, which may be secrets."""
    return ", ".join(key for key in {**old, **new} if old.get(key) != new.get(key)) or "no change"

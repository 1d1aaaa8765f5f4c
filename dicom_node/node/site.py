"""The configuration that a running node lives by, and its reloading."""

import logging
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path

from dicom_node.config.load import load_config
from dicom_node.config.ready import ready
from dicom_node.config.running import publish
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal
from dicom_node.node.models import must_load
from dicom_node.planning.spec import Model
from segmentation.bundle import Bundle

log = logging.getLogger(__name__)

NEED_A_RESTART = ("node.host", "node.port", "node.data_dir", "queue.broker")


class Site:
    """The running node's configuration. Calling it returns the settings in force at that moment."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._config = ready(load_config(path))

    def __call__(self) -> Config:
        return self._config

    def reload(self, ledger: Ledger, actor: str) -> None:
        """Take the file's settings if all are sound. Otherwise the old ones stay."""
        try:
            new = ready(load_config(self.path))
            for key in NEED_A_RESTART:
                if attrgetter(key)(new) != attrgetter(key)(self._config):
                    raise ConfigError(f"{key} changes only with a restart")
            loaded = {bundle.digest for bundle in self._config.every_bundle.values()}
            for name, bundle in new.every_bundle.items():
                if bundle.digest not in loaded:
                    must_load(name, bundle)
        except ConfigError as error:
            ledger.audit.record(actor, "reload refused", f"the old settings stay: {error}")
            ledger.signals.send(Signal.RELOADED, str(error))
        else:
            old, self._config = self._config, new
            publish(new, ledger)
            ledger.audit.record(actor, "reloaded", f"changed: {_changes(old, new) or 'nothing'}")
            ledger.signals.send(Signal.RELOADED)


def _changes(old: Config, new: Config) -> str:
    """Name the settings that differ, without their values, which may be secrets."""
    tables = [t for t in Config.model_fields if getattr(old, t) != getattr(new, t) and t != "peers"]
    peers = [n for n in old.peers | new.peers if old.peers.get(n) != new.peers.get(n)]
    models = [
        *_changed_models("model", old.bundles, new.bundles),
        *_changed_models("shadow", old.shadows, new.shadows),
    ]
    return ", ".join([*tables, *(f"peers.{name}" for name in peers), *models])


def _changed_models(role: str, old: Mapping[str, Bundle], new: Mapping[str, Bundle]) -> list[str]:
    """Each model that has come, with the one that it seems to replace, and each that has gone."""
    before, after = ({bundle.digest for bundle in each.values()} for each in (old, new))
    gone = {name: Model.of(b.manifest) for name, b in old.items() if b.digest not in after}
    come = {name: Model.of(b.manifest) for name, b in new.items() if b.digest not in before}
    said = []
    for name, model in come.items():
        alike = (other for other, was in gone.items() if other == name or was.name == model.name)
        replaced = next(alike, next(iter(gone)) if len(gone) == len(come) == 1 else None)
        was = f", in place of {gone.pop(replaced)}" if replaced else ""
        said.append(f"the {role} {name} ({model}{was})")
    return said + [f"the {role} {name} ({model}, no longer used)" for name, model in gone.items()]

"""Checking all that a configuration refers to, before a node runs on it."""

from dicom_node.config.broker import broker_url
from dicom_node.config.schema import Config
from dicom_node.config.tls import tls_context


def ready(config: Config) -> Config:
    """Return `config`, or raise ConfigError if a model, certificate or secret is missing."""
    _ = config.every_bundle
    if config.tls:
        tls_context(config.tls, server=True)
    if config.web:
        config.web.https()
    if config.queue.broker:
        broker_url(config.queue.broker)
    for peer in config.peers.values():
        peer.authorization()
    return config

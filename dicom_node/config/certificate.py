"""The certificate with which the node, or its console, proves itself."""

import ssl
from pathlib import Path

from dicom_node.errors import ConfigError


def load_certificate(context: ssl.SSLContext, certificate: Path, key: Path, *, table: str) -> None:
    """Load a certificate and its key. `table` is the table of settings that names the two files."""
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ConfigError(
            f"{table}.certificate, {table}.key: cannot load {certificate} and {key} "
            f"as a matching, unencrypted PEM pair: {error.strerror}"
        ) from None

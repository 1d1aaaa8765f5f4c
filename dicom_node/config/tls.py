"""TLS contexts for DICOM. Both ends prove themselves with a certificate."""

import ssl

from dicom_node.config.certificate import load_certificate
from dicom_node.config.schema import Tls
from dicom_node.errors import ConfigError


def tls_context(tls: Tls, *, server: bool) -> ssl.SSLContext:
    """A context that trusts `tls.ca` alone, from TLS 1.2 up."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    try:
        context.load_verify_locations(tls.ca)
    except OSError as error:
        raise ConfigError(f"tls.ca: cannot load {tls.ca} as PEM: {error.strerror}") from None
    load_certificate(context, tls.certificate, tls.key, table="tls")
    return context

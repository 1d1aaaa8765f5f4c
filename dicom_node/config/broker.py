"""The broker's URL, whose errors must not quote it: it holds a password."""

import re
from functools import partial
from urllib.parse import parse_qs, quote, urlsplit

from dicom_node.config.values import VARIABLE, with_secrets
from dicom_node.errors import ConfigError


def broker_url(written: str) -> str:
    """`queue.broker` with its secrets filled in, as kombu should get it."""
    whole = VARIABLE.fullmatch(written)
    url = with_secrets(written, escape=str if whole else partial(quote, safe=":"))
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not (sound and re.fullmatch(r"/?\d*", parts.path)):
        raise ConfigError(
            "queue.broker: must be like redis://:PASSWORD@HOST:6379/0, "
            "with the password percent-encoded or given as ${VARIABLE}"
        )
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parse_qs(parts.query):
        # Left alone, kombu takes any certificate.
        return f"{url}{'&' if parts.query else '?'}ssl_cert_reqs=required"
    return url

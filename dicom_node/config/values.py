"""The kinds of value that settings are made of."""

import ipaddress
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from dicom_node.errors import ConfigError

VARIABLE = re.compile(r"\$\{(\w+)\}")


class Section(BaseModel):
    """A table of the file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, allow_inf_nan=False
    )


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title := text.strip()):
        raise ValueError("an AE title is 1 to 16 printable ASCII characters, with no backslash")
    return title


def _host(text: str) -> str:
    host = text.strip()
    if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host, re.ASCII):
        try:
            ipaddress.ip_address(host)
        except ValueError:
            raise ValueError("must be a host name or an IP address, without a port") from None
    return host


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("base", Path.cwd()) / os.path.expanduser(path)  # noqa: PTH111 - never raises


AETitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
FilePath = Annotated[Path, AfterValidator(_beside_the_file)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def with_secrets(text: str, *, escape: Callable[[str], str] = str) -> str:
    """Replace each `${NAME}` by that environment variable."""
    try:
        return VARIABLE.sub(lambda name: escape(os.environ[name[1]]), text)
    except KeyError as error:
        raise ConfigError(f"the environment variable {error.args[0]} is not set") from None

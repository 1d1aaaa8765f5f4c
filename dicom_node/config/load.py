"""Reading the configuration, with errors that name the key and what is allowed."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError

TEMPLATE = Path(__file__).with_name("site.toml")


def default_config() -> Config:
    """What `dicom-node init` writes."""
    return load_config(TEMPLATE)


def load_config(path: Path) -> Config:
    return parse_config(read_config_text(path), path)


def read_config_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist; `dicom-node init` writes one") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def parse_config(text: str, path: Path) -> Config:
    """Validate `text` as the content of the file at `path`."""
    try:
        return Config.model_validate(tomllib.loads(text), context={"base": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path.name} is not valid TOML: {error}") from None
    except ValidationError as error:
        problems = dict.fromkeys(_explain(detail) for detail in error.errors())
        raise ConfigError(f"{path.name}: {'; '.join(problems)}") from None


def _explain(error: ErrorDetails) -> str:
    location = error["loc"]
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    if error["type"] == "extra_forbidden":
        message = f"unknown key (allowed: {', '.join(_keys_of(location[:-1]))})"
    elif error["type"] in ("tuple_type", "list_type"):
        message = "must be a list, in square brackets" if key != "routes" else "write [[routes]]"
    elif error["type"] == "missing":
        message = "is missing"
    elif error["type"] in ("model_type", "dict_type"):
        message = "must be a table"
    else:
        message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{key}: {message}" if key else message


def _keys_of(location: tuple[int | str, ...]) -> list[str]:
    """The keys allowed in the table at `location`."""
    table: type[BaseModel] = Config
    parts = iter(location)
    for part in parts:
        if isinstance(part, str) and part in table.model_fields:
            annotation = table.model_fields[part].annotation
            table = next(_tables_in(annotation), table)
            if getattr(annotation, "__origin__", None) is dict:
                next(parts, None)  # the entry's name
    return list(table.model_fields)


def _tables_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables_in(argument)

"""Results as JSON text, and the files of that kind that ship with gatlab."""

import dataclasses
import functools
import json
from collections.abc import Callable
from importlib import resources
from typing import Any, TypeVar

T = TypeVar("T")


def to_json(results: Any, version: int) -> str:
    """With a line for each entry of a list, so that two runs are easy to compare."""
    data, dump = dataclasses.asdict(results), functools.partial(json.dumps, allow_nan=False)
    del data["recorded"]  # true of whatever is loaded

    def text(value: Any) -> str:
        is_table = isinstance(value, list) and all(isinstance(entry, dict) for entry in value)
        return "[\n" + ",\n".join(map(dump, value)) + "\n]" if is_table else dump(value)

    fields = (f"{dump(key)}: {text(value)}" for key, value in ({"format": version} | data).items())
    return "{" + ", ".join(fields) + "}"


def from_json(text: str, version: int, kind: str, build: Callable[[dict[str, Any]], T]) -> T:
    try:
        data = json.loads(text)
        if (found := data.pop("format")) != version:
            raise ValueError(f"it has format {found!r}, so upgrade gatlab")
        return build(data)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"This is no {kind}: {error!r}") from None


def shipped(package: str, name: str) -> str:
    """The text of one of a package's recordings."""
    files = resources.files(package).joinpath("recordings").iterdir()
    found = {file.name.removesuffix(".json"): file for file in files if file.name.endswith(".json")}
    if name not in found:
        raise ValueError(
            f"recording: there is no {name!r}. Choose from {', '.join(sorted(found))}."
        )
    return found[name].read_text("utf-8")

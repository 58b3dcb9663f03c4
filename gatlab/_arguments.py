"""The check of a count, which graphs and data sets share."""

import operator
from typing import Any

import torch


def as_count(caller: str, what: str, value: Any, least: int = 0) -> int:
    try:
        # `index` would make a tracer fix a size that is meant to change.
        count = value if type(value) in (int, torch.SymInt) else operator.index(value)
    except TypeError:
        raise TypeError(f"{caller}: {what} must be an integer, got {value!r}") from None
    if count < least:
        raise ValueError(f"{caller}: {what} must be {least} or more, got {count}")
    return count

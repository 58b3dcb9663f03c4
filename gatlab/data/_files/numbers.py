"""How numbers are spelled."""

import re

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "?", "-"])
_TRUTH = {"true": 1.0, "false": 0.0}
_GROUPING = " '\u2019\xa0\u202f"
OTHER_MARK = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in OTHER_MARK.items()
}
_TO_PYTHON = {
    mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in OTHER_MARK.items()
}


def parse(cell: str, decimal: str) -> float | None:
    """The value of a cell, given the decimal mark, or None if it is no number."""
    text = cell.strip().replace("\u2212", "-")
    if _SPELLING[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    return _TRUTH.get(text.lower())


def is_number(cell: str) -> bool:
    return any(parse(cell, decimal) is not None for decimal in OTHER_MARK)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING

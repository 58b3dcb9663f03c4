"""From cells to the names of nodes and classes."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from gatlab.data._files.numbers import is_missing
from gatlab.data._files.table import Chunk, Table

_WHOLE = re.compile(r"([+-]?\d{1,30})([.,]0+)?", re.ASCII)
_SCIENTIFIC = re.compile(r"\d\.\d{6,18}e\+\d\d", re.ASCII)  # as numpy.savetxt writes any array
_GROUPED = re.compile(r"[1-9]\d{0,2}([., ']\d{3})+")
_DAMAGED = {
    r"\A\Z": "a node's name is empty. Fill it in or remove the line.",
    r"\n": "the name {!r} runs over several lines. Look for a stray quote.",
    r"\x1b": "the name {!r} has a terminal's colour codes in it. Write the file without them.",
    r"\A\d[.,]\d+E\+\d\d\Z": (
        "{!r} is an id that a spreadsheet has rounded. Export the column as text."
    ),
    r"\A:?-{3,}:?\Z": "{!r} is a ruled line and no name. Remove it.",
}
_REMARK = {
    r"\s#\s": "{!r} may end in a comment. Pass comment='#' to cut it off, or comment='' to keep it."
}


def clean(cell: str) -> str:
    """Drops the differences that nobody can see."""
    if cell.isascii():
        return cell.strip()
    cell = cell.replace("\ufeff", "").replace("\u200b", "").replace("\xa0", " ")
    return unicodedata.normalize("NFC", cell).strip()


def whole_number(name: str) -> int | None:
    if found := _WHOLE.fullmatch(name):
        return int(found[1])
    return int(float(name)) if _SCIENTIFIC.fullmatch(name) and float(name).is_integer() else None


def numeric_order(names: list[str]) -> list[int] | None:
    """The positions of the names by value, if all are whole numbers."""
    values = []
    for value in map(whole_number, names):
        if value is None:
            return None
        values.append(value)
    return sorted(range(len(values)), key=values.__getitem__)


def look_alikes(names: list[str]) -> tuple[str, str] | None:
    """Two names that differ only in case, letter width, a full stop or the grouping of digits."""
    if "".join(names).isdigit():
        return None
    seen: dict[str, str] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        key = re.sub(r"\D", "", key) if _GROUPED.fullmatch(key) else key
        if (other := seen.setdefault(key, name)) != name:
            return other, name
    return None


class NameReader:
    """Numbers the distinct names in some columns, chunk by chunk, in order of appearance."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self._table, self._columns = table, columns
        self._ids: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        self._parts = [np.empty(0, np.int32)]

    def add(self, chunk: Chunk) -> None:
        rows = zip(*(chunk.columns[column] for column in self._columns), strict=True)
        ids = map(self._ids.__getitem__, itertools.chain.from_iterable(rows))
        self._parts.append(np.fromiter(ids, np.int32, len(chunk.lines) * len(self._columns)))

    def finish(self) -> tuple[list[str], np.ndarray]:
        """The names, and for each cell the position of its name: ``[rows, columns]``."""
        ids = np.concatenate(self._parts).reshape(-1, len(self._columns))
        # Cleaning each distinct spelling once is cheaper than cleaning every cell.
        spellings, names = list(self._ids), list(map(clean, self._ids))
        self._parts.clear()
        self._ids.clear()
        if names != spellings:
            place = {name: i for i, name in enumerate(dict.fromkeys(names))}
            names, ids = list(place), np.array([place[name] for name in names], np.int32)[ids]
        self._check_spellings(names)
        return names, ids

    def error(self, name: str, message: str) -> ValueError:
        """An error at the first line that holds a name."""
        line = self._table.line_of(self._columns, lambda cell: clean(cell) == name)
        return self._table.error(line, message)

    def check_node_names(self, names: list[str]) -> None:
        faults = _DAMAGED | (_REMARK if self._table.comment is None else {})
        for name in filter(re.compile("|".join(faults)).search, names):
            message = next(text for pattern, text in faults.items() if re.search(pattern, name))
            raise self.error(name, message.format(name[:60]))
        words = list(itertools.islice((n for n in names if not n[-1].isdigit()), 2))
        if len(words) == 1 and is_missing(words[0]) and numeric_order(list({*names} - {*words})):
            self._table.file.warn(
                f"{words[0]!r} is read as a node, though all others are numbers. If it stands for "
                "a missing value, remove its lines."
            )
        if pair := look_alikes(names):
            self._table.file.warn(
                f"{pair[0]!r} and {pair[1]!r} are read as two nodes. If they are one, spell them "
                "alike."
            )

    def _check_spellings(self, names: list[str]) -> None:
        """`7` and `007` are two names, but `7.0` is `7` after a trip through a data frame."""
        as_floats = [name for name in names if name.endswith("0") and not name.isdigit()]
        known = set(names) if as_floats else set()
        for name in as_floats:
            found = _WHOLE.fullmatch(name)
            if found and found[2] and found[1] in known:
                raise self.error(
                    name, f"both {name!r} and {found[1]!r} occur. Spell them in one way throughout."
                )

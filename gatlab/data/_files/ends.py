"""Which columns of an edge list hold the ends of its edges, and whether it has a header."""

import itertools
import re

from gatlab.data._files.names import whole_number
from gatlab.data._files.numbers import is_number
from gatlab.data._files.table import Column, Table, keyword

_ENDS = [
    ("source src from origin sender", "target tgt dst dest destination to receiver recipient sink"),
    ("head", "tail"),
    ("subject", "object"),
    ("start", "end"),
    ("parent", "child"),
    ("citing", "cited"),
    ("u", "v"),
]
_NOT_ENDS = re.compile(r"(edge|row)?(id|index|no)|weight|value|count|score|type|date|time(stamp)?")
_CURE = "Pass source= and target=, as names or as positions from 0."


def named_ends(header: list[str]) -> tuple[int, int] | None:
    """The columns whose names say that they are the source and the target."""
    words = [keyword(name) for name in header]
    stems = [re.sub(r"^(node|id)|(node|vertex)?(id|name|index)?$", "", word) for word in words]
    numbered = [re.sub(r"^(node|vertex|id)+(?=[12ab]$)", "#", word) for word in words]
    tries = [(stems, *pair) for pair in _ENDS] + [(numbered, "#1 #a", "#2 #b")]
    for names, *sides in tries:
        sources, targets = ([i for i, n in enumerate(names) if n in side.split()] for side in sides)
        if len(sources) == len(targets) == 1:
            return sources[0], targets[0]
    return None


def looks_like_header(table: Table) -> bool:
    first = table.sample[0].cells
    if named_ends(first) or (_is_unnamed(first[0]) and any(table.values(0)[1:]) and first[2:]):
        return True
    columns = table.used_columns()
    above = [table.first_row_is_text_above_numbers(column) for column in columns]
    return all(above[:2]) or (any(above[2:]) and not any(map(is_number, first)))


def spare_columns(table: Table) -> list[int]:
    """The columns with data: not the row numbers that pandas and R write without a name."""
    columns = table.used_columns()
    if table.header and len(columns) > 2 and _is_unnamed(table.header.cells[columns[0]]):
        numbers = [whole_number(cell) for cell in table.values(columns[0])]
        if None not in numbers and len(set(numbers)) == len(numbers):
            return columns[1:]
    return columns


def choose_ends(table: Table, source: Column | None, target: Column | None) -> tuple[int, int]:
    if (source is None) != (target is None):
        raise ValueError("read_edges: source= and target= must be given together")
    if source is not None and target is not None:
        ends = table.column("source", source), table.column("target", target)
        if ends[0] == ends[1]:
            raise ValueError(f"read_edges: source= and target= are both column {ends[0]}")
        return ends
    if table.header and (named := named_ends(table.header.cells)):
        return named
    columns = spare_columns(table)
    if len(columns) < 2:
        raise table.error(
            (table.header or table.sample[0]).line,
            "found one column, but an edge has two ends. Pass the file's separator=.",
        )
    if len(columns) > 2 and table.sample and (doubt := _doubt_first_two(table, columns)):
        raise table.error((table.header or table.sample[0]).line, doubt)
    return columns[0], columns[1]


def _is_unnamed(name: str) -> bool:
    return keyword(name) in ("", "unnamed0")


def _doubt_first_two(table: Table, columns: list[int]) -> str | None:
    """Why the first two of several columns may not be the ends."""
    values = {column: set(table.values(column)) for column in columns[:16]}
    first, second = (values[column] for column in columns[:2])
    if table.header:
        matrix = table.header.cells[1:] == table.values(0)
    else:
        matrix = len(table.sample) == len(columns) and first | second <= {"0", "1", "0.0", "1.0"}
        matrix = matrix and len(columns) > 3
    if matrix:
        return (
            "this looks like an adjacency matrix. Load it, and use CscGraph.from_scipy. "
            f"Or is it a list of edges? {_CURE}"
        )
    if not table.header and len(table.sample) == 2 and len(columns) > 3:
        return f"the edges seem to run across, in two rows. Write one edge per line. Or: {_CURE}"
    for column in columns[:2]:
        cells = values[column]
        fractions = all(map(is_number, cells)) and None in map(whole_number, cells)
        named = table.header and _NOT_ENDS.fullmatch(keyword(table.name(column)))
        if fractions or named or not any(map(keyword, cells)):
            return f"{table.name(column)!r} does not seem to hold nodes. {_CURE}"
    if not first & second:
        for a, b in itertools.combinations(values, 2):
            if any(cell and not is_number(cell) for cell in values[a] & values[b]):
                return f"the nodes seem to be in {table.name(a)!r} and {table.name(b)!r}. {_CURE}"
    return None

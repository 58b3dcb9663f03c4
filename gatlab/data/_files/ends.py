"""Which columns of an edge list hold the ends of its edges, and whether it has a header."""

import re

import numpy as np

from gatlab.data._files.cells import is_number, is_text_above_numbers, keyword, whole_number
from gatlab.data._files.names import Names, numeric_order
from gatlab.data._files.table import Column, Table, show

_ENDS = [
    ("source", "target"),
    ("source src from origin sender", "target tgt dst dest destination to receiver recipient sink"),
    ("head", "tail"), ("subject", "object"), ("start", "end"), ("parent", "child"),
    ("citing", "cited"), ("u", "v"),
]  # fmt: skip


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


def is_edge_header(columns: list[list[str]]) -> bool:
    first = [column[0] for column in columns]
    row_numbers = keyword(first[0]) in ("", "unnamed0") and any(columns[0]) and first[2:]
    if named_ends(first) or row_numbers:
        return True
    above = [is_text_above_numbers(column) for column in columns if any(column)]
    return all(above[:2]) or (any(above[2:]) and not any(map(is_number, first)))


def choose_ends(table: Table, source: Column | None, target: Column | None) -> tuple[int, int]:
    if (source is None) != (target is None):
        raise table.origin.error("source= and target= must be given together.")
    if source is not None:
        ends = table.find("source", source), table.find("target", target)
        if ends[0] == ends[1]:
            raise table.origin.error(f"source= and target= are both column {ends[0]}.")
        return ends
    columns = table.used()
    if table.header and (named := named_ends(table.header)):
        # In `drug,target,source` and `employee,company,from,to`, the usual names mislead.
        if columns[0] < min(named) and not table.has_numbers(columns[0]):
            first, start, end = (repr(table.name(column)) for column in (columns[0], *named))
            table.origin.warn(
                f"each edge leads from the column {start} to the column {end}. If {first} holds "
                "nodes instead, choose the columns with source= and target=."
            )
        return named
    if columns[2:] and table.is_numbering(0) and not keyword(table.name(0)).endswith("id"):
        columns = columns[1:]
    if len(columns) < 2:
        raise table.error("found one column, but an edge has two ends. Pass the file's separator=.")
    if len(table.columns[0]) and not (table.edge_list or _has_one_reading(table, columns)):
        rows = zip(*(table.sample(column)[:3] for column in range(len(table.columns))), strict=True)
        top = ", ".join(show([*row]) for row in (table.header, *rows) if row)
        raise table.error(
            f"no header says which columns are the ends of the edges. The first rows are {top}. "
            "If each row is one edge, choose its columns with source= and target=, by name or "
            "by position from 0. An adjacency matrix needs "
            "CscGraph.from_scipy, and an adjacency list needs networkx.read_adjlist."
        )
    return columns[0], columns[1]


def _has_one_reading(table: Table, columns: list[int]) -> bool:
    """Whether the first two columns hold one kind of name, and no other column can hold that."""
    first, second, *others = (set(table.sample(column)) for column in columns)
    if not others:  # beside row numbers, zeros and ones are a matrix
        return columns == table.used() or not first | second <= {"0", "1"}
    if not all(map(table.has_numbers, columns[2:])):
        return False
    if None not in map(whole_number, first | second):
        return all(any(is_number(c) and whole_number(c) is None for c in cells) for cells in others)
    return not (all(map(is_number, first)) or all(map(is_number, second)))


def check_header(names: Names, ends: tuple[int, int], given: bool | None, known: list[str]) -> None:
    """Tests what was assumed about a text table's first row against the whole file."""
    table, texts, pairs = names.table, names.texts, names.ids
    first = table.header or [table.sample(column)[0] for column in range(len(table.columns))]
    a, b = (first[column] for column in ends)
    if table.header and is_number(a) and table.is_numbering(0):
        return  # pandas has numbered both its rows and its columns
    if table.header:
        doubtful = a in texts or b in texts
        both = a in texts and b in texts and (given is None or named_ends(first))
        if both and (again := (pairs == (texts.index(a), texts.index(b))).all(1)).any():
            raise table.error("the header appears again. Remove the line.", int(again.argmax()))
    else:
        # Names are numbered as they appear, so those of the first row are 0 and 1.
        alone = a != b and a not in known and not (pairs[1:] < 2).any()
        # A number at one end only may belong to a title, such as `Survey 2024`.
        doubtful = alone and sum(is_number(c) * (2 - (i in ends)) for i, c in enumerate(first)) < 2
        if given is None and first == [str(i) for i in range(len(first))]:
            _check_numbered_row(names, alone)
    if doubtful and given is None:
        cure = "Pass header=True or header=False."
        raise table.error(f"{a!r} and {b!r} could be the names of columns or of nodes. {cure}")


def _check_numbered_row(names: Names, alone: bool) -> None:
    """pandas writes `0,1` above unnamed columns, so that row is an edge only with evidence."""
    if names.table.separator == " ":  # as NetworkX, NumPy and SNAP write edges
        is_edge = not alone or (len(names.ids) <= 20 and numeric_order(names.texts) is not None)
    else:  # in a list with both directions, a header would be the only edge without its reverse
        leaving, entering = map(np.bincount, names.ids.T)
        is_edge = np.array_equal(leaving, entering)
    if not is_edge:
        raise names.table.error(
            "'0' and '1' could be the names of columns, as pandas writes them, or of nodes. "
            "Pass header=False if this row is an edge, and header=True if it is not."
        )

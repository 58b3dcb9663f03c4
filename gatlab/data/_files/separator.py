"""Splitting lines into cells, and finding out what separates them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from gatlab.data._files.numbers import is_number
from gatlab.data._files.text import TextFile

WHITESPACE = " "
_CANDIDATES = ("\t", ";", "|", ",")


def split(line: str, separator: str, more: Iterable[str] = ()) -> list[str]:
    """The cells of a line. A quoted cell may go on in the lines of ``more``."""
    if '"' not in line:
        return line.split() if separator == WHITESPACE else line.rstrip("\n").split(separator)
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip()
    else:  # the csv module takes padding after a closing quote for a fault
        line = re.sub(rf'(?<=[^"])" +(?={re.escape(separator)}|$)', '"', line)
    return next(reader(itertools.chain([line], more), separator))


def reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def most_common_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The usual number of cells, and how many rows have it. A tie goes to the earliest."""
    return Counter(map(len, rows)).most_common(1)[0]


def detect(file: TextFile, lines: list[str]) -> str:
    """The separator of some lines, none of which is blank or a comment."""
    rows = {mark: [_try_split(line, mark) for line in lines] for mark in (*_CANDIDATES, WHITESPACE)}
    agreeing = {
        mark: most_common_width(row for row in rows[mark] if len(row) > 1)[1]
        for mark in _CANDIDATES
        if 2 * sum(len(row) > 1 for row in rows[mark]) >= len(lines)
    }
    if "," in agreeing:
        others = [rows[mark] for mark in agreeing if mark != ","]
        if any(map(_commas_are_in_numbers, others)) or _commas_are_in_numbers(rows[WHITESPACE], 2):
            del agreeing[","]
    if not agreeing:
        return WHITESPACE
    best = [mark for mark, count in agreeing.items() if count == max(agreeing.values())]
    if best == ["\t"] and _tabs_are_padding(rows["\t"], rows[WHITESPACE]):
        return WHITESPACE
    if len(best) == 1:
        return best[0]
    if best[0] == "\t":
        return best[1] if f"{best[1]}\t" in lines[-1] else "\t"
    if best[1:] == [","] and not any(re.search(r",\S", line) for line in lines):
        return best[0]  # Doe, Jane;Roe, Richard
    choices = " or ".join(f"separator={mark!r}" for mark in best)
    raise file.error(None, f"lines such as {lines[0].strip()!r} split in two ways. Pass {choices}.")


def _try_split(line: str, separator: str) -> list[str]:
    try:
        return split(line, separator)
    except csv.Error:
        return [line]


def _commas_are_in_numbers(rows: list[list[str]], first_column: int = 0) -> bool:
    verdicts = [
        column >= first_column and is_number(cell)
        for row in rows
        for column, cell in enumerate(row)
        if "," in cell
    ]
    return 2 * sum(verdicts) > len(verdicts)


def _tabs_are_padding(by_tab: list[list[str]], by_space: list[list[str]]) -> bool:
    """Whether tabs line the columns up or take turns with spaces."""
    if most_common_width(by_space)[1] < len(by_space) or len(by_space[0]) < 2:
        return False
    if all(is_number(cell) for row in by_space[1:] for cell in row[:2]):
        return any(len(row[0].split()) > 1 or len(row) == 1 or "" in row[:2] for row in by_tab)
    if all(len(row) > 2 and all(map(is_number, row[2:])) for row in by_space[1:]):
        sources, targets = ({row[column] for row in by_space} for column in (0, 1))
        if sources & targets and all(" " in row[0].strip() for row in by_tab):
            return True  # spaces between the ends, and a tab before the weight
    uneven = most_common_width(by_tab)[1] < len(by_tab)
    return uneven and all(len(cell.split()) < 2 for row in by_tab if row[1:] for cell in row)

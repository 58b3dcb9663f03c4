"""From lines of text to columns of cells."""

import csv
import difflib
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gatlab.data._files.numbers import is_missing, is_number
from gatlab.data._files.separator import WHITESPACE, detect, most_common_width, reader, split
from gatlab.data._files.text import TextFile

Column = int | str
_CHUNK_CHARACTERS = 2**20
_SAMPLE_LINES = 1000
_COMMENT_MARKS = ("#", "%", "//")
_BLANK = ' \t\n\xa0\ufeff\x1a,;|"'  # with the padding of a spreadsheet's empty row
_NETWORKX_DATA = re.compile(r"\s\{'.*\}$")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Chunk(NamedTuple):
    """Consecutive rows."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]


class Table:
    """The rows of a file. Its first lines decide the layout, and all others must follow it.

    Attributes:
        width: The number of columns.
        sample: The first rows, with their cells stripped. The header is one until it is taken.
        header: The names of the columns, once taken.
    """

    def __init__(
        self, file: TextFile, separator: str | None, comment: str | None, skip_lines: int
    ) -> None:
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(
                f"{file.caller}: separator must be one character, such as ',' or '\\t', or ' ' for "
                f"any run of spaces and tabs, got {separator!r}"
            )
        self.file, self.comment, self.error = file, comment, file.error
        self._marks = _COMMENT_MARKS if comment is None else (comment,) if comment else ()
        self.header: Row | None = None

        head = self._read_head(skip_lines)
        if head and (declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', head[0][1], re.I)):
            separator, head = separator or declared[1], head[1:]
        content = [(number, text) for number, text in head if not self._is_comment(text)]
        if not content:
            cure = " Pass comment='' if its lines are not comments." if head else ""
            raise self.error(None, f"it has no rows.{cure}")
        if _NETWORKX_DATA.search(content[0][1]):
            raise self.error(
                content[0][0],
                "the edge data is a Python dictionary. Write the file with "
                "networkx.write_edgelist(..., data=['weight']), or use CscGraph.from_networkx.",
            )
        self.separator = separator or detect(file, [text for _, text in content])
        self._comments = [(number, text) for number, text in head if number < content[0][0]]

        with file.open() as stream:
            lines = itertools.islice(enumerate(stream, 1), content[0][0] - 1, None)
            rows = [
                Row(line, [cell.strip() for cell in cells])
                for line, cells in self._parse(lines, content[-1][0])
            ]
        # Titles have one cell, and in a short file they may outnumber the rows.
        full = [row.cells for row in rows if _filled_width(row.cells) > 1]
        full = full if 2 * len(full) >= len(rows) else [row.cells for row in rows]
        usual = most_common_width(full)[0]
        self.width = max(_filled_width(cells) for cells in full if len(cells) == usual)
        self._titles = list(itertools.takewhile(self._is_title, rows[:-1]))
        self.sample = [self._fit(row) for row in rows[len(self._titles) :]]
        self._start = self.sample[0].line

    def _read_head(self, skip_lines: int) -> list[tuple[int, str]]:
        """The first lines that are not blank, with their numbers."""
        head, rows, size = [], 0, 0
        with self.file.open() as stream:
            for number, text in itertools.islice(enumerate(stream, 1), skip_lines, None):
                if text.strip(_BLANK):
                    head.append((number, text.lstrip("\ufeff")))
                    if not self._is_comment(text):
                        rows, size = rows + 1, size + len(text)
                if rows >= _SAMPLE_LINES or (rows > 20 and size > _CHUNK_CHARACTERS):
                    break
        return head

    def _is_comment(self, text: str) -> bool:
        return text.lstrip(" \t\ufeff").startswith(self._marks)

    def _is_title(self, row: Row) -> bool:
        if len(row.cells) < self.width or _filled_width(row.cells) > self.width:
            return True
        return self.width > 1 and _filled_width(row.cells) == 1

    def _parse(
        self, lines: Iterator[tuple[int, str]], last: int, strict: bool = False
    ) -> Iterator[Row]:
        """The rows that start up to line ``last``."""
        more = (text for _, text in lines)
        for number, text in lines:
            text = text.lstrip("\ufeff")
            if self._is_comment(text):
                if strict:
                    self._check_comment(number, text)
            elif text.strip(_BLANK):
                try:
                    yield Row(number, split(self._without_remark(text), self.separator, more))
                except csv.Error as error:
                    raise self.error(
                        number,
                        f"a quoted field does not end properly ({error}). Close the quote, and "
                        'write a quote inside a field as "".',
                    ) from None
            if number >= last:
                return

    def _without_remark(self, text: str) -> str:
        mark = self.comment or (
            "#" if self.comment is None and self.separator == WHITESPACE else ""
        )
        if mark and mark in text:
            for found in re.finditer(rf"\s{re.escape(mark)}\s", text):
                if text.count('"', 0, found.start()) % 2 == 0:
                    return text[: found.start()]
        return text

    def _check_comment(self, number: int, text: str) -> None:
        """Refuses to guess whether `#python,ada` is a comment or a hashtag's edge."""
        if self.comment is None and (found := re.match(r"\s*(#|%|//)\w", text)):
            cells = split(text.replace('"', ""), self.separator)
            if len(cells) >= self.width >= _filled_width(cells) > 1:
                raise self.error(
                    number,
                    f"{text.strip()!r} could be a comment or a row. Pass comment={found[1]!r} to "
                    "skip such lines, or comment='' to read them.",
                )

    def _fit(self, row: Row) -> Row:
        if len(row.cells) == self.width:
            return row
        if len(row.cells) > self.width >= _filled_width(row.cells):
            return Row(row.line, row.cells[: self.width])
        by = "spaces" if self.separator == WHITESPACE else repr(self.separator)
        raise self.error(
            row.line,
            f"expected {self.width} fields separated by {by}, as on other lines, but found "
            f"{len(row.cells)}: {_show(row.cells)}. Correct the line, put quotes around a field "
            "that holds the separator, or pass separator= or skip_lines=.",
        )

    def first_row_is_text_above_numbers(self, column: int) -> bool:
        first, *rest = (row.cells[column] for row in self.sample)
        values = [cell for cell in rest if not is_missing(cell)]
        return (
            bool(values)
            and all(map(is_number, values))
            and not (is_number(first) or is_missing(first))
        )

    def take_header(
        self, given: bool | None, guessed: bool, known: Callable[[list[str]], bool]
    ) -> None:
        """Takes the first row as the header, if it is one, or a comment with ``known`` names."""
        comments, present = self._comments, guessed if given is None else given
        if given is not False and not known(self.sample[0].cells):
            for line, cells in self.sample[1:5]:
                if known(cells):
                    raise self.error(
                        line,
                        f"{_show(cells)} seems to be the header, but has rows above it. Pass "
                        f"skip_lines={line - 1}, or header=False if the file has none.",
                    )
        if given is not False and comments and not guessed:
            number, text = comments[-1]
            cells = split(text.lstrip(" \t#%/").replace('"', ""), self.separator)
            if len(cells) == self.width and known(cells) and not self._titles:
                self.header = Row(number, [cell.strip() for cell in cells])
                comments = comments[:-1]
        if present and self.header is None:
            self.header = self.sample.pop(0)
            self._start = self.header.line + 1 + "".join(self.header.cells).count("\n")
            return
        for number, text in comments:
            self._check_comment(number, text)
        if self._titles:  # only a header shows that what is above it is no data
            title = self._titles[0]
            raise self.error(
                title.line,
                f"expected {self.width} fields, as on other lines, but found {_show(title.cells)}. "
                f"Correct the line, or pass skip_lines={self._titles[-1].line} if it is a title.",
            )

    def column(self, option: str, wanted: Column) -> int:
        """The index of the column that an option names."""
        if not isinstance(wanted, str):
            if not -self.width <= operator.index(wanted) < self.width:
                raise self.error(
                    None, f"{option}={wanted}, but the columns are 0 to {self.width - 1}."
                )
            return wanted % self.width
        if self.header is None:
            raise self.error(
                None, f"{option}={wanted!r}, but there is no header. Give a position, from 0."
            )
        names = self.header.cells
        found = [i for i, name in enumerate(names) if name == wanted] or [
            i for i, name in enumerate(names) if _plain(name) == _plain(wanted)
        ]
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"the columns {found} all have that name. Give a position."
        else:
            close = difflib.get_close_matches(wanted, names, n=1)
            problem = f"the columns are {_show(names)}."
            problem += f" Did you mean {close[0]!r}?" if close else ""
        raise self.error(self.header.line, f"{option}={wanted!r}, but {problem}")

    def name(self, column: int) -> str:
        return (self.header and self.header.cells[column]) or f"column {column}"

    def values(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.sample]

    def used_columns(self) -> list[int]:
        """All but a spreadsheet's empty margins."""
        return [
            column
            for column in range(self.width)
            if (self.header and self.header.cells[column]) or any(self.values(column))
        ]

    def chunks(self) -> Iterator[Chunk]:
        """All the rows. Their cells are not stripped."""
        with self.file.open() as stream:
            numbers = itertools.count(self._start)
            for _ in range(self._start - 1):
                stream.readline()
            while lines := stream.readlines(_CHUNK_CHARACTERS):
                first = next(numbers)
                if columns := self._split_plain(lines):
                    numbers = itertools.count(first + len(lines))
                    yield Chunk(range(first, first + len(lines)), columns)
                    continue
                numbers = itertools.count(first)
                numbered = zip(numbers, itertools.chain(lines, stream), strict=False)
                parsed = self._parse(numbered, first + len(lines) - 1, strict=True)
                if rows := [self._fit(row) for row in parsed]:
                    starts, cells = zip(*rows, strict=True)
                    yield Chunk(starts, list(zip(*cells, strict=True)))

    def _split_plain(self, lines: list[str]) -> Sequence[Sequence[str]] | None:
        """Splits many lines at once, if none needs a closer look."""
        text = "".join(lines)
        if any(mark in text for mark in self._marks):
            return None
        if not all(map(str.strip, lines, itertools.repeat(_BLANK))):
            return None
        if '"' in text:
            return None if self.separator == WHITESPACE else self._split_quoted(lines)
        if self.separator == WHITESPACE:
            widths, cells = set(map(len, map(str.split, lines))), text.split()
        else:
            widths = {n + 1 for n in set(map(str.count, lines, itertools.repeat(self.separator)))}
            cells = text.removesuffix("\n").replace("\n", self.separator).split(self.separator)
        if widths != {self.width}:
            return None
        return [cells[column :: self.width] for column in range(self.width)]

    def _split_quoted(self, lines: list[str]) -> Sequence[Sequence[str]] | None:
        cells: list[str] = []
        try:
            for row in reader(lines, self.separator):
                if len(row) != self.width:
                    return None
                cells += row
        except csv.Error:
            return None
        if len(cells) != len(lines) * self.width:  # a cell runs over several lines
            return None
        return [cells[column :: self.width] for column in range(self.width)]

    def line_of(self, columns: Iterable[int], matches: Callable[[str], bool]) -> int | None:
        """The first line with a matching cell. It reads the file again, so it is for errors."""
        for chunk in self.chunks():
            rows = zip(*(chunk.columns[column] for column in columns), strict=True)
            for line, cells in zip(chunk.lines, rows, strict=True):
                if any(map(matches, cells)):
                    return line
        return None


def keyword(name: str) -> str:
    """A column's name without its styling: `From_Node ID` gives `fromnodeid`."""
    return re.sub(r"[\W_]", "", name.casefold())


def _plain(name: str) -> str:
    return keyword(name) or name


def _filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _show(cells: list[str]) -> str:
    shown = ", ".join(repr(cell.strip()[:40]) for cell in cells[:8])
    return f"[{shown}{', ...' if len(cells) > 8 else ''}]"

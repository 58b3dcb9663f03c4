"""From columns of cells to a feature matrix."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from gatlab.data._files.numbers import OTHER_MARK, is_missing, is_number, parse
from gatlab.data._files.table import Chunk, Column, Table

_LARGEST = float(np.finfo(np.float32).max)
_DATE_OR_TIME = re.compile(r"\s*(\d{1,4}([-/.])\d{1,2}\2\d{2,4}|\d{1,2}:\d\d)")


def as_columns(wanted: Column | Iterable[Column] | None) -> list[Column] | None:
    if wanted is None:
        return None
    return [wanted] if isinstance(wanted, str | int) else list(wanted)


class FeatureReader:
    """Collects the chosen columns, chunk by chunk. One decimal mark holds for the whole file."""

    def __init__(
        self,
        table: Table,
        option: str,
        wanted: list[Column] | None,
        spare: list[int],
        decimal: str | None,
        missing: float | None,
    ) -> None:
        if decimal not in (None, *OTHER_MARK):
            raise ValueError(f"{table.file.caller}: decimal must be '.' or ',', got {decimal!r}")
        self._table, self._option, self._decimal, self._missing = table, option, decimal, missing
        self._parts: list[np.ndarray] = []
        self._left_out: list[int] = []
        if wanted is None:
            self._left_out = [column for column in spare if self._is_text(column)]
            self._columns = [column for column in spare if column not in self._left_out]
        else:
            self._columns = [table.column(option, column) for column in wanted]

    def _is_text(self, column: int) -> bool:
        """A column of numbers with a typing error, or with units, must not pass for text."""
        cells = self._table.values(column)
        return bool(cells) and not any(
            is_number(cell)
            or (cell.lstrip("+-$€£ ")[:1].isdigit() and not _DATE_OR_TIME.match(cell))
            for cell in cells
        )

    def add(self, chunk: Chunk) -> None:
        if not self._columns:
            return
        self._decimal = self._decimal or self._find_decimal(chunk)
        part = np.empty((len(chunk.lines), len(self._columns)), np.float32)
        for i, column in enumerate(self._columns):
            part[:, i] = self._convert(chunk, column)
        self._parts.append(part)

    def finish(self) -> tuple[Tensor | None, list[str] | None]:
        """The features and their names."""
        if self._left_out:
            names = [self._table.name(column) for column in self._left_out]
            self._table.file.warn(
                f"left out {names}, which hold no numbers. To choose the columns yourself, "
                f"pass {self._option}=[...]."
            )
        if not self._columns:
            return None, None
        empty = np.empty((0, len(self._columns)), np.float32)
        features = torch.from_numpy(np.concatenate([empty, *self._parts]))
        return features, [self._table.name(column) for column in self._columns]

    def _find_decimal(self, chunk: Chunk) -> str | None:
        """The mark that the first telling number shows. None while there are only integers."""
        doubtful = None
        for column in self._columns:
            text = "".join(chunk.columns[column])
            if "." not in text and "," not in text:
                continue
            for line, cell in zip(chunk.lines, chunk.columns[column], strict=True):
                if "." in cell or "," in cell:
                    marks = [mark for mark in OTHER_MARK if parse(cell, mark) is not None]
                    if len(marks) == 1:
                        return marks[0]
                    if marks and (doubtful is None or "," in cell):
                        doubtful = line, cell.strip()
        if doubtful is None:
            return None
        line, cell = doubtful
        # Semicolons are what spreadsheets write where a point groups thousands.
        if "." in cell and self._table.separator != ";":
            return "."
        raise self._table.error(
            line,
            f"{cell!r} is {parse(cell, '.'):g} with decimal='.' and {parse(cell, ','):g} with "
            "decimal=','. Pass the one that is meant.",
        )

    def _convert(self, chunk: Chunk, column: int) -> np.ndarray | list[float]:
        cells: Sequence[str] = chunk.columns[column]
        decimal, text = self._decimal or ".", "".join(cells)
        # `float` is many times faster than `parse`, and agrees with it on such text.
        if text.isascii() and "_" not in text and OTHER_MARK[decimal] not in text:
            plain = map(str.replace, cells, itertools.repeat(","), itertools.repeat("."))
            with contextlib.suppress(ValueError):
                values = np.fromiter(map(float, plain if decimal == "," else cells), np.float64)
                if (np.abs(values) <= _LARGEST).all():
                    return values
        rows = zip(chunk.lines, cells, strict=True)
        return [self._convert_one(line, column, cell, decimal) for line, cell in rows]

    def _convert_one(self, line: int, column: int, cell: str, decimal: str) -> float:
        value = parse(cell, decimal)
        if value is not None and abs(value) <= _LARGEST:
            return value
        if is_missing(cell) and self._missing is not None:
            return self._missing
        if value is not None:
            problem, cure = "is too large for fp32", "Scale the column"
        elif is_missing(cell):
            problem, cure = "is a missing value", "Fill it in, pass a value such as missing=0"
        elif is_number(cell):
            problem = f"is not a number where the decimal mark is {decimal!r}"
            cure = "Use one mark throughout, pass decimal="
        else:
            problem, cure = "is not a number", "Correct it"
        raise self._table.error(
            line,
            f"{cell.strip()[:40]!r} in {self._table.name(column)!r} {problem}. {cure}, or choose "
            f"the columns to read with {self._option}=[...].",
        )

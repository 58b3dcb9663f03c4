"""From a path to lines of text: size, compression and encoding."""

import codecs
import gzip
import inspect
import io
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

MAX_BYTES = 2**30
_BLOCK = 2**22
_BYTE_ORDER_MARKS = {  # UTF-32's begin with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive. Save it as CSV, or unpack it",
    rb"(?s:.{257})ustar|BZh\d1AY|\xfd7zXZ": "an archive. Unpack it first",
    rb"\x93NUMPY": "a NumPy array. Load it, and use CscGraph.from_edge_index",
    rb"%%MatrixMarket": "a Matrix Market file. Use CscGraph.from_scipy(scipy.io.mmread(path))",
    rb'\s*(<\?xml|<!DOCTYPE|<graphml|\{\s*"|\[\s*[\[{]|(di)?graph\s*[\[{]|\*[Vv]ertices )': (
        "XML, JSON or a graph language. Read it with NetworkX, and use CscGraph.from_networkx"
    ),
}


class TextFile:
    """A file that is within the size limit and decodes from end to end."""

    def __init__(
        self, caller: str, path: str | os.PathLike[str], encoding: str | None, max_bytes: int
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"{caller}: expected the path of a file, got {type(path).__name__}")
        self.caller, self.path, self._max_bytes = caller, Path(path).expanduser(), max_bytes
        if not self.path.exists():
            raise FileNotFoundError(f"{caller}: there is no file {self.path.absolute()}")
        if not self.path.is_file():
            raise self.error(None, "it is a folder or a pipe. Give the path of a file.")
        self._check_size(self.path.stat().st_size)
        with self.path.open("rb") as file:
            self._compressed = file.read(2) == b"\x1f\x8b"
        try:
            self.encoding = self._choose_encoding(encoding)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(None, f"the gzip data is damaged ({error}). Copy it again.") from None

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem

    def open(self) -> IO[str]:
        """The text, with every kind of line ending turned into a newline."""
        return io.TextIOWrapper(self._open_bytes(), self.encoding)

    def error(self, line: int | None, message: str) -> ValueError:
        place = "" if line is None else f", line {line}"
        return ValueError(f"{self.caller}: {self.path}{place}: {message}")

    def warn(self, message: str) -> None:
        """Warns at the user's own call, however deep in this package we are."""
        frame, level = inspect.currentframe(), 1
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(f"{self.caller}: {self.path}: {message}", stacklevel=level)

    def _open_bytes(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self._compressed else self.path.open("rb")

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise self.error(
                None,
                f"it holds more than the limit of {self._max_bytes:,} bytes. If you have several "
                "times its size in free memory, raise max_bytes=.",
            )

    def _blocks(self) -> Iterator[bytes]:
        size = 0
        with self._open_bytes() as file:
            while block := file.read(_BLOCK):
                size += len(block)
                self._check_size(size)
                yield block

    def _choose_encoding(self, given: str | None) -> str:
        with self._open_bytes() as file:
            head = file.read(_BLOCK)
        for pattern, what in _OTHER_FORMATS.items():
            if re.match(pattern, head):
                raise self.error(None, f"this is not a text table but {what}.")
        marked = next((e for mark, e in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
        even, odd = head[::2].count(0), head[1::2].count(0)
        if not marked and abs(even - odd) > len(head) / 8:  # digits and separators have a zero byte
            marked = "utf-16-be" if even > odd else "utf-16-le"
        encoding = given or marked or "utf-8"
        line = self._first_bad_line(encoding)
        if line is None:
            return encoding
        if not (given or marked) and (word := self._western_word()):
            self.warn(
                f"it is not UTF-8, and was read as Windows-1252, which gives {word!r}. "
                "Pass encoding='cp1252' if that is right, or else the file's encoding."
            )
            return "cp1252"
        raise self.error(
            line,
            f"it has a NUL, or bytes that are not {encoding} text. Save the file as UTF-8, or pass "
            "its encoding, such as encoding='cp1251' or encoding='shift_jis'.",
        )

    def _first_bad_line(self, encoding: str) -> int | None:
        try:
            # No text has a NUL, so one can stand for whatever does not decode.
            decoder = codecs.getincrementaldecoder(encoding)("gatlab.nul")
        except LookupError:
            raise self.error(None, f"there is no encoding {encoding!r}.") from None
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        line = 1
        for block in self._blocks():
            try:
                text = lines.decode(block)
            except UnicodeError:  # "utf-16" without a byte order mark
                return line
            if "\0" in text:
                return line + text.count("\n", 0, text.index("\0"))
            if len(block) == _BLOCK and "\n" not in text:
                raise self.error(line, "the line is megabytes long. Write one row per line.")
            line += text.count("\n")
        return line if "\0" in lines.decode(b"", final=True) else None

    def _western_word(self) -> str | None:
        """A word with an accent, if the whole file is plausible as Windows-1252."""
        word = None
        for block in self._blocks():
            if block.isascii() and b"\0" not in block:
                continue
            # Unassigned bytes, a word in another script, or a part that is UTF-8 after all.
            if re.search(rb"[\0\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{4}|\xc3[\x80-\xbf]", block):
                return None
            if not word and (found := re.search(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,20}", block)):
                word = found[0].decode("cp1252")
        return word


codecs.register_error("gatlab.nul", lambda error: ("\0", cast(UnicodeDecodeError, error).end))

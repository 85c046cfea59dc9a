"""Reading a text file in blocks of whole lines."""

import io
from collections.abc import Iterator
from functools import cached_property

from vicinal.exceptions import FileFormatError
from vicinal.io import limits
from vicinal.io.source import NotTextError, Source, decode_text, translate_encoding_errors

# Each line without its line ending, and with its number from 1.
type Lines = Iterator[tuple[int, str]]

UNTERMINATED_NOTE = "The last line has no line ending; check that the file is complete."

_BLOCK_SIZE = 1 << 18
_MAX_LINE_LENGTH = 40 * limits.MAX_COLUMNS
# Spreadsheets write an empty row as separators, and DOS programs end a file with Ctrl-Z.
_BLANK_CHARACTERS = ' \t,;|"\x1a\u00a0'


class TextFile:
    """The text of a source, with "\\n" as its line ending. Memory does not grow with its size."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.notes: list[str] = []
        self.unterminated_line_number: int | None = None
        self._source = source
        self._encoding = encoding

    @cached_property
    def first_block(self) -> str:
        """The beginning of the text, which for a small file is all of it."""
        return next(self._decode_blocks(), "")

    @property
    def is_small(self) -> bool:
        """Whether `first_block` is the whole text."""
        return self._source.size < _BLOCK_SIZE

    def read(self) -> str:
        """Return the whole text."""
        return "".join(self._iter_blocks())

    def iter_lines(self) -> Lines:
        """Yield the lines that are not blank."""
        line_number = 0
        remainder = ""
        for block in self._iter_blocks():
            start = 0
            while (end := block.find("\n", start)) >= 0:  # faster than split for long lines
                line_number += 1
                if line := _clean_line(remainder + block[start:end], line_number):
                    yield line_number, line
                remainder = ""
                start = end + 1
            remainder += block[start:]
            if len(remainder) > _MAX_LINE_LENGTH:
                raise _make_line_length_error()
        if line := _clean_line(remainder, line_number + 1):
            self.notes.append(UNTERMINATED_NOTE)
            self.unterminated_line_number = line_number + 1
            yield line_number + 1, line

    def _iter_blocks(self) -> Iterator[str]:
        return iter([self.first_block]) if self.is_small else self._decode_blocks()

    def _decode_blocks(self) -> Iterator[str]:
        with self._source.open() as stream:
            if self._encoding is not None:
                with (
                    translate_encoding_errors(self._encoding),
                    io.TextIOWrapper(stream, self._encoding) as reader,
                ):
                    while block := reader.read(_BLOCK_SIZE) + reader.readline(_MAX_LINE_LENGTH):
                        yield block
                return
            newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
            content = b""
            while len(data := stream.read(_BLOCK_SIZE)) == _BLOCK_SIZE:
                content += data
                if len(content) > _MAX_LINE_LENGTH:
                    raise _make_line_length_error()
                # The even offset next to a line ending splits no character, even of UTF-16.
                end = (max(content.rfind(b"\n"), content.rfind(b"\r")) + 1) & ~1
                if end:
                    yield newline_decoder.decode(decode_text(content[:end]))
                    content = content[end:]
            yield newline_decoder.decode(decode_text(content + data), final=True)


def _make_line_length_error() -> FileFormatError:
    return FileFormatError(f"A line is above the limit of {limits.MAX_COLUMNS:,} columns.")


def _clean_line(line: str, line_number: int) -> str:
    """Return a line without padding or a byte order mark, or "" if it is blank."""
    line = line.removeprefix("\ufeff").rstrip("\0\x1a")
    if "\0" in line:
        raise NotTextError(
            f"Line {line_number} is not text: it contains a NUL character. The file is damaged, "
            "or is not a supported format."
        )
    return line if line.lstrip(_BLANK_CHARACTERS) else ""

"""Agilent MicroLab ``.asp`` files: six lines of header, then one value per line."""

import numpy as np

from vicinal.exceptions import FileFormatError
from vicinal.io.block import SpectraBlock, make_block
from vicinal.io.file_format import SpectraFormat
from vicinal.io.options import ReadOptions
from vicinal.io.source import Source, decode_text
from vicinal.io.tabular.cells import is_number
from vicinal.io.tabular.lines import UNTERMINATED_NOTE

# The point count, the first and the last wavenumber, and three instrument settings.
_HEADER_LINE_COUNT = 6


def read_asp(source: Source, options: ReadOptions) -> SpectraBlock:
    """Read the spectrum of an .asp file."""
    text = decode_text(source.read_bytes(), options.encoding)
    lines = text.lstrip("\ufeff").rstrip("\0\x1a").split()
    for line in lines:
        if not is_number(line):
            raise FileFormatError(
                f"An Agilent .asp file holds one number per line, but this one has {line[:40]!r}."
            )
    numbers = np.array([float(line.replace(",", ".")) for line in lines])
    values = numbers[_HEADER_LINE_COUNT:]
    if not len(values):
        raise FileFormatError("The file is cut short: it ends within its header.")
    point_count, first, last = numbers[:3]
    if len(values) != point_count:
        raise FileFormatError(
            f"The file is {'cut short' if len(values) < point_count else 'damaged'}: its header "
            f"declares {point_count:g} points, but it has {len(values)}."
        )
    with np.errstate(all="ignore"):  # make_block refuses limits that are not finite
        axis = np.linspace(first, last, len(values))
    block = make_block(values, axis, source.stem, "cm-1")
    if text[-1].isdigit() or text[-1] in ".,":
        block.notes.append(UNTERMINATED_NOTE)
    return block


FORMAT = SpectraFormat(name="Agilent MicroLab", suffixes=(".asp",), read=read_asp)

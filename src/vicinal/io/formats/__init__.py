"""Instrument and array formats. A module's format is registered by listing it in `FORMATS`."""

from vicinal.io.file_format import FileFormat, UnsupportedFormat
from vicinal.io.formats import (
    asd,
    envi,
    foss,
    jcamp,
    matlab,
    numpy_files,
    omnic,
    opus,
    perkinelmer,
    r_data,
    spc,
)

FORMATS: tuple[FileFormat, ...] = (
    asd.FORMAT,
    foss.FORMAT,
    foss.BUCHI_FORMAT,
    jcamp.FORMAT,
    omnic.FORMAT,
    omnic.SERIES_FORMAT,
    opus.FORMAT,
    perkinelmer.FORMAT,
    spc.FORMAT,
    spc.SHIMADZU_FORMAT,
    envi.FORMAT,
    matlab.FORMAT,
    numpy_files.NPY_FORMAT,
    numpy_files.NPZ_FORMAT,
    r_data.FORMAT,
    UnsupportedFormat(name="Unscrambler", suffixes=(".unsb",)),
    UnsupportedFormat(name="HDF5", suffixes=(".h5", ".hdf5", ".jld2")),
)

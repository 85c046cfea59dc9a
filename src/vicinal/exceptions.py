"""The errors that vicinal raises for invalid input. All derive from `ValueError`."""

__all__ = [
    "AxisMismatchError",
    "CorruptModelFileError",
    "FileFormatError",
    "IncompatibleModelFileError",
    "InvalidDataError",
    "InvalidParameterError",
    "InvalidSpectrumError",
    "ModelFileError",
    "ModelVerificationError",
    "OutputError",
    "VicinalError",
]


class VicinalError(ValueError):
    """Base class of the errors that vicinal raises."""


class InvalidParameterError(VicinalError):
    """A parameter or option has an invalid value, or does not suit the data."""


class InvalidDataError(VicinalError):
    """Spectra, reference values, ids or groups cannot be used as given."""


class InvalidSpectrumError(InvalidDataError):
    """An individual spectrum is unusable, for example because it is flat or not finite."""


class AxisMismatchError(InvalidDataError):
    """The wavelengths, columns or units of the spectra differ from the expected ones."""


class FileFormatError(VicinalError):
    """An input file is ambiguous, unsupported, corrupt or larger than a documented limit."""


class OutputError(VicinalError):
    """An output cannot be written, or writing it would replace an unrelated file."""


class ModelFileError(VicinalError):
    """A model file cannot be saved or loaded."""


class CorruptModelFileError(ModelFileError):
    """The file is truncated, fails a checksum, violates the schema or is no model file."""


class IncompatibleModelFileError(ModelFileError):
    """The file is intact, but needs a newer release or exceeds a size limit."""


class ModelVerificationError(ModelFileError):
    """The loaded model does not reproduce the predictions that were saved with it."""

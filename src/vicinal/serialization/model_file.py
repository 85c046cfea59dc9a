"""Saving the state of a calibration, and loading it: read, upgrade, decode, verify."""

from pathlib import Path

from vicinal._core.types import FilePath
from vicinal.model.compact import remove_sample_records
from vicinal.model.state import CalibrationState
from vicinal.serialization.archive import (
    HEADER_KEYS,
    make_corruption_error,
    open_archive,
    serialize_manifest,
    write_archive,
)
from vicinal.serialization.decoder import Decoder
from vicinal.serialization.verification import Verification, compute_verification, verify_state
lazy from vicinal.io.outputs import atomic_write
lazy from vicinal.serialization.encoder import Encoder
lazy from vicinal.serialization.format1 import convert_document
lazy from vicinal.serialization.summary import make_model_output_kind


def save_state(state: CalibrationState, path: FilePath, *, overwrite: bool = False) -> None:
    """Write a model file atomically.

    Unless ``overwrite`` is set, it replaces only a model file of the same kind and targets.
    """
    if state.library is None:  # a transfer or a correction records its standards
        state = remove_sample_records(state)
    encoder = Encoder()
    # Encoded first, so that the arrays which the estimators share are named after the library.
    encoder.encode(state.library, "library")
    content = encoder.encode(state, "")
    content["verification"] = encoder.encode(compute_verification(state), "verification")
    content["derived_arrays"] = encoder.derived_arrays
    manifest = serialize_manifest(Path(path), content, encoder.arrays)
    kind = make_model_output_kind(state.targets, is_compact=state.library is None)
    with atomic_write(path, kind=kind, overwrite=overwrite) as temporary_path:
        write_archive(temporary_path, manifest, encoder.arrays)


def load_state(path: FilePath) -> CalibrationState:
    """Read a model file of any format, and check that it predicts as it did when it was saved.

    Raises
    ------
    CorruptModelFileError, IncompatibleModelFileError, ModelVerificationError
    """
    path = Path(path)
    with open_archive(path) as archive:
        document = archive.read_document()
        if document["format_version"] == 1:
            manifest = convert_document(archive, document)
        else:
            manifest = {key: node for key, node in document.items() if key not in HEADER_KEYS}
        decoder = Decoder(archive, manifest.pop("derived_arrays", []))
        verification = decoder.decode(manifest.pop("verification", None))
        state = decoder.decode(manifest)
    if not isinstance(state, CalibrationState) or not isinstance(verification, Verification):
        raise make_corruption_error(path, "it holds no verifiable calibration")
    verify_state(state, verification, path, document["written_by"])
    return state

"""The model file: its archive, its codecs and the converter from format 1.

Imports are lazy, so that identifying a file does not load the estimators.
"""

lazy from vicinal.serialization.encoder import check_savable
lazy from vicinal.serialization.model_file import load_state, save_state
lazy from vicinal.serialization.summary import (
    ModelFileSummary,
    make_model_output_kind,
    read_model_summary,
)

__all__ = [
    "ModelFileSummary",
    "check_savable",
    "load_state",
    "make_model_output_kind",
    "read_model_summary",
    "save_state",
]

"""Wavelength selection, and the test of whether it lowers the error."""

from vicinal.selection._base import Selector
from vicinal.selection.assessment import SelectionAssessment, validate_selection
from vicinal.selection.interval_pls import IntervalPLS
from vicinal.selection.stepwise import StepwiseSelector
from vicinal.selection.workflow import IntervalSelection, select_intervals

__all__ = [
    "IntervalPLS",
    "IntervalSelection",
    "SelectionAssessment",
    "Selector",
    "StepwiseSelector",
    "select_intervals",
    "validate_selection",
]

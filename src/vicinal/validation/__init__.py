"""Nested cross-validation, sample splitting, folds and figures of merit."""

from vicinal.scoring import (
    HoldOut,
    RandomFolds,
    SystematicSplit,
    VenetianBlinds,
    bias,
    bias_test,
    choose_components,
    make_folds,
    r2,
    replicate_groups,
    rmsep,
    rpd,
    rpiq,
    sep,
    skill_test,
    slope,
    slope_test,
    summary,
)
from vicinal.validation.dependence import Dependence, find_dependent_rows
from vicinal.validation.nested import DoubleCVResult, double_cv, repeated_double_cv
from vicinal.validation.refitting import fit_with_groups, predict_out_of_fold
from vicinal.validation.sampling import describe_sets, duplex, kennard_stone
from vicinal.validation.splitting import SampleSplit, split_samples

__all__ = [
    "Dependence",
    "DoubleCVResult",
    "HoldOut",
    "RandomFolds",
    "SampleSplit",
    "SystematicSplit",
    "VenetianBlinds",
    "bias",
    "bias_test",
    "choose_components",
    "describe_sets",
    "double_cv",
    "duplex",
    "find_dependent_rows",
    "fit_with_groups",
    "kennard_stone",
    "make_folds",
    "predict_out_of_fold",
    "r2",
    "repeated_double_cv",
    "replicate_groups",
    "rmsep",
    "rpd",
    "rpiq",
    "sep",
    "skill_test",
    "slope",
    "slope_test",
    "split_samples",
    "summary",
]

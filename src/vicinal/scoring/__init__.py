"""Folds, figures of merit, significance tests and rules that choose a number of components."""

from vicinal.scoring.fold_checks import Fold
from vicinal.scoring.folds import make_adaptive_folds, make_folds
from vicinal.scoring.metrics import bias, r2, rmsep, rpd, rpiq, sep, slope, summary
from vicinal.scoring.replicates import replicate_groups
from vicinal.scoring.rules import COMPONENT_RULES, beats_mean, choose_components
from vicinal.scoring.significance import TTest, bias_test, has_skill, skill_test, slope_test
from vicinal.scoring.splitters import HoldOut, RandomFolds, SystematicSplit, VenetianBlinds

__all__ = [
    "COMPONENT_RULES",
    "Fold",
    "HoldOut",
    "RandomFolds",
    "SystematicSplit",
    "TTest",
    "VenetianBlinds",
    "beats_mean",
    "bias",
    "bias_test",
    "choose_components",
    "has_skill",
    "make_adaptive_folds",
    "make_folds",
    "r2",
    "replicate_groups",
    "rmsep",
    "rpd",
    "rpiq",
    "sep",
    "skill_test",
    "slope",
    "slope_test",
    "summary",
]

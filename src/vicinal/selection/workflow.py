"""Interval selection with its assessment, as ``vicinal select`` runs it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline, make_pipeline

from vicinal._core.threads import limit_threads
from vicinal.exceptions import InvalidDataError
from vicinal.io import Spectra
from vicinal.scoring.replicates import count_groups
from vicinal.selection.assessment import SelectionAssessment, assess_selection
from vicinal.selection.interval_pls import IntervalPLS
from vicinal.validation.dependence import Dependence
from vicinal.validation.preparation import AlignedSamples, prepare_spectra
from vicinal.validation.refitting import fit_samples

# Two outer folds, each with two inner ones.
_MIN_SAMPLE_COUNT = 4
_MAX_INNER_FOLD_COUNT = 10
_MAX_OUTER_FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class IntervalSelection:
    """A fitted interval search, and the evidence of whether it lowers the error.

    Attributes
    ----------
    model : Pipeline
        The preprocessing steps and the selector, fitted on ``spectra``.
    assessment : SelectionAssessment
    spectra : Spectra
        The rows that have every target.
    targets : list of str
    missing_count : int
        The number of rows that were excluded because they lack a target.
    sample_count : int
        The number of independent samples: a group or a set of replicates counts once.
    dependence : Dependence or None
        The dependent rows that were detected; None if ``detect_dependence`` was False.
    """

    model: Pipeline
    assessment: SelectionAssessment
    spectra: Spectra
    targets: list[str]
    missing_count: int
    sample_count: int
    dependence: Dependence | None

    @property
    def selector(self) -> IntervalPLS:
        """The last step of ``model``."""
        return self.model[-1]


def select_intervals(
    spectra: Spectra,
    targets: str | Sequence[str],
    selector: IntervalPLS | None = None,
    *,
    steps: Sequence[BaseEstimator] = (),
    group: str | None = None,
    cv: int | None = None,
    outer_cv: int | None = None,
    detect_dependence: bool = True,
    n_jobs: int | None = None,
) -> IntervalSelection:
    """Run interval PLS on a library, and test the result with `validate_selection`.

    Parameters
    ----------
    spectra : Spectra
    targets : str or list of str
        Numeric columns. Rows that lack one of them are excluded.
    selector : IntervalPLS, optional
        The search, which is cloned; ``IntervalPLS()`` by default.
    steps : sequence of transformers, optional
        Preprocessing before the search, refitted in each outer fold.
    group : str, optional
        A column whose groups stay in one fold. Replicates always do.
    cv : int, optional
        The number of folds within the search. By default the selector's own ``cv``; if that is
        its default too, 10 or half the number of samples, whichever is less.
    outer_cv : int, optional
        The number of folds around the search; by default 5, or the number of samples if less.
    detect_dependence : bool, default=True
        Also keep together the rows that are detected as dependent, such as replicate scans
        under different ids.
    n_jobs : int, optional
        Threads; all cores by default.
    """
    names = [targets] if isinstance(targets, str) else list(targets)
    with limit_threads(n_jobs):
        prepared = prepare_spectra(spectra, names, group, detect_dependence=detect_dependence)
        class_columns = prepared.targets.select_dtypes(exclude="number").columns
        if len(class_columns):
            raise InvalidDataError(
                f"{class_columns[0]!r} holds classes, but interval PLS needs numbers."
            )
        sample_count = count_groups(prepared.group_codes)
        if sample_count < _MIN_SAMPLE_COUNT:
            raise InvalidDataError(
                f"There are {sample_count} samples or groups with a value, but "
                f"{_MIN_SAMPLE_COUNT} are needed."
            )

        selector = IntervalPLS() if selector is None else clone(selector)
        if cv is not None:
            selector.set_params(cv=cv)
        elif isinstance(selector.cv, int) and selector.cv == _MAX_INNER_FOLD_COUNT:
            selector.set_params(cv=min(_MAX_INNER_FOLD_COUNT, sample_count // 2))
        if outer_cv is None:
            outer_cv = min(_MAX_OUTER_FOLD_COUNT, sample_count)

        X = prepared.spectra.X
        y = prepared.targets.squeeze("columns")
        groups = prepared.group_codes if sample_count < len(X) else None
        samples = AlignedSamples(X, y, groups, has_explicit_groups=group is not None)
        model = fit_samples(make_pipeline(*steps, selector), samples)
        assessment = assess_selection(model, samples, outer_cv)
    return IntervalSelection(
        model=model,
        assessment=assessment,
        spectra=prepared.spectra,
        targets=prepared.targets.columns.tolist(),
        missing_count=prepared.missing_count,
        sample_count=sample_count,
        dependence=prepared.dependence,
    )

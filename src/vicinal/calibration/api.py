"""The facade: `Calibration`, and the functions that create one."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
lazy from distributed import Client

from vicinal._core.checks import check_choice, check_count, check_number
from vicinal._core.formatting import format_names
from vicinal._core.threads import limit_threads
from vicinal._core.types import (
    CrossValidationLike,
    FilePath,
    FloatArray,
    LabelArray,
    RandomStateLike,
)
from vicinal.calibration.batches import detect_batch_drift, sample_for_drift
from vicinal.calibration.distributed import DaskCollection, predict_lazily
from vicinal.calibration.evaluation import Validation, validate_state
from vicinal.calibration.explanation import Explanation, explain_predictions
from vicinal.calibration.images import ImagePrediction, predict_image
from vicinal.calibration.inputs import GroupLike, SpectraLike, convert_to_spectra
from vicinal.calibration.limits import check_limits, set_limits, with_user_limits
from vicinal.calibration.messages import describe_note
from vicinal.calibration.methods import PreprocessLike, check_model_options
from vicinal.calibration.prediction import (
    InvalidPolicy,
    align_spectra,
    compute_score_table,
    predict_table,
    prepare_queries,
)
from vicinal.calibration.provenance import build_record
from vicinal.calibration.results import get_prediction_columns
from vicinal.calibration.streaming import PredictionStream, StreamOptions
from vicinal.calibration.summary import (
    build_summary,
    collect_notes,
    collect_warnings,
    format_html,
    format_text,
    get_excluded_spectra,
    get_limits,
    list_excluded_samples,
    list_suspects,
)
from vicinal.exceptions import InvalidParameterError
from vicinal.io import Image, Spectra
from vicinal.model.config import CalibrationConfig
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.notes import NoteCode
from vicinal.model.provenance import HistoryEntry
from vicinal.model.schema import InputSchema
from vicinal.model.state import CalibrationState, InstrumentTransfer
from vicinal.model.targets import Target
from vicinal.preprocessing import describe_steps
from vicinal.uncertainty.drift import DriftResult
lazy from vicinal.calibration.compaction import compact_state
lazy from vicinal.calibration.correction import correct_state
lazy from vicinal.calibration.exclusions import ExclusionLike
lazy from vicinal.calibration.export import ExportSummary, export_state
lazy from vicinal.calibration.initial_fit import fit_state
lazy from vicinal.calibration.screening import screen_library
lazy from vicinal.calibration.suggestion import suggest_samples
lazy from vicinal.calibration.transfer import transfer_state
lazy from vicinal.calibration.updating import update_state
lazy from vicinal.serialization import load_state, save_state

# Steps must return what they are given, whatever scikit-learn's global configuration says.
_with_default_output = config_context(transform_output="default")


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Fitted models with their axis, validation, intervals and flags. `calibrate` makes one.

    It is immutable and thread-safe. `update`, `with_transfer` and `with_correction` return a new
    one.
    """

    state: CalibrationState

    def __repr__(self) -> str:
        return format_text(self.state)

    def _repr_html_(self) -> str:
        return format_html(self.state)

    @property
    def targets(self) -> dict[str, Target]:
        """By name: each target's settings, its error to expect and its held-out predictions."""
        return dict(self.state.targets)

    def target(self, name: str | None = None) -> Target:
        """Return the model of a target, in any letter case. A single target needs no name."""
        targets = self.state.targets
        if name is None:
            matches = list(targets) if len(targets) == 1 else []
        elif name in targets:
            matches = [name]
        else:
            matches = [other for other in targets if other.casefold() == name.casefold()]
        if not matches:
            raise InvalidParameterError(
                f"target={name!r}, but it must be one of {format_names(list(targets))}."
            )
        return targets[matches[0]]

    @property
    def library(self) -> FloatArray:
        """The raw spectra that have a value for at least one target, as a read-only array."""
        return self.state.require_library("library").spectra

    @property
    def ids(self) -> LabelArray:
        """The id of each row of `library`."""
        return self.state.require_library("ids").ids

    @property
    def groups(self) -> LabelArray | None:
        """The group of each row of `library`, or None if no groups were given."""
        return self.state.require_library("groups").groups

    @property
    def spectra(self) -> pd.DataFrame:
        """The library as a DataFrame, ids by wavelengths. It is not a copy."""
        return self.state.get_library_frame("spectra")

    @property
    def instrument(self) -> InputSchema:
        """The library's ``columns``, ``wavelengths``, ``axis_unit`` and ``signal``."""
        return self.state.schema

    @property
    def transfer(self) -> InstrumentTransfer | None:
        """After `with_transfer`, the second instrument's ``schema`` and the mapping ``step``."""
        return self.state.transfer

    @property
    def record(self) -> frozendict[str, Any]:
        """``settings``, ``date``, ``versions``, ``sources`` (names and SHA-256) and ``history``."""
        return build_record(self.state)

    @property
    def history(self) -> tuple[HistoryEntry, ...]:
        """Every action since the first fit, with its date, files and change of error."""
        return self.state.provenance.history

    @property
    def columns(self) -> list[str]:
        """The columns that `predict` gives."""
        return get_prediction_columns(self.state)

    @property
    def limits(self) -> dict[str, float]:
        """The values of GH, NH, the residual, a spike and a shift above which a flag is raised."""
        return get_limits(self.state)

    @property
    def suspects(self) -> pd.DataFrame:
        """Library rows whose value or spectrum is doubtful, by id. They were not left out.

        The columns are ``position``, ``target`` (empty for a spectrum), ``reason``, ``measured``
        and ``predicted`` (held out).
        """
        return list_suspects(self.state)

    @property
    def excluded_samples(self) -> pd.DataFrame:
        """The rows that were left out: ``id``, ``target`` (empty for all targets) and ``reason``.

        It lists gross errors, the user's own exclusions, values that an update replaced, and the
        standards that a transfer or a correction rejected.
        """
        return list_excluded_samples(self.state)

    @property
    def excluded_spectra(self) -> pd.DataFrame:
        """The spectra of the `excluded_samples` that were meant for the library, by id."""
        return get_excluded_spectra(self.state)

    @property
    def notes(self) -> list[str]:
        """What the fit found, such as replicate scans, batches and the error for a new group."""
        return [describe_note(note) for note in collect_notes(self.state)]

    @property
    def warnings(self) -> list[str]:
        """The weaknesses of the calibration as a whole."""
        return [describe_note(note) for note in collect_warnings(self.state)]

    def summary(self) -> dict[str, Any]:
        """Return the data, settings, errors, limits and record as JSON values."""
        return build_summary(self.state)

    def predict(
        self,
        spectra: SpectraLike | DaskCollection,
        *,
        resample: bool = False,
        invalid: InvalidPolicy = "error",
        average_replicates: bool = False,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Predict each spectrum, with a prediction interval and a flag.

        Parameters
        ----------
        spectra : Spectra, DataFrame or array of shape (samples, wavelengths)
            Columns are matched by wavelength; an array must be on the calibration's rising axis.
            A Dask array or DataFrame gives a lazy Dask DataFrame.
        resample : bool, default=False
            Interpolate spectra that are on another axis, where they would be refused.
        invalid : {"error", "empty"}, default="error"
            What a flat spectrum, or one with a missing value, gives: an error that names it, or
            a row of NaN with the flag ``"no usable spectrum"``.
        average_replicates : bool, default=False
            Give one row per id, with the mean of its scans, their number (``scans``), their SD
            (``<target>_sd``), and a flag if they disagree.
        n_jobs : int, optional
            Threads; all cores by default.

        Returns
        -------
        DataFrame
            Indexed by id. Each target has its prediction, then ``<target>_low`` and
            ``<target>_high``, or ``<target>_p_<class>`` for each class. ``GH``, ``NH``,
            ``residual`` and ``flag`` follow. The flag is ``""`` for a spectrum like the library's.
        """
        check_choice("invalid", invalid, ("error", "empty"))
        if isinstance(spectra, DaskCollection):
            if average_replicates:
                raise InvalidParameterError(
                    "average_replicates=True does not apply to a Dask collection. Use "
                    "predict_stream with a client."
                )
            return predict_lazily(self.state, spectra, resample=resample, invalid=invalid)
        with limit_threads(n_jobs):
            return predict_table(
                self.state,
                spectra,
                resample=resample,
                invalid=invalid,
                averages_replicates=average_replicates,
            )

    @_with_default_output
    def detect_drift(self, spectra: SpectraLike, *, resample: bool = False) -> DriftResult:
        """Test whether a batch as a whole has drifted from the library.

        A drifted batch can be biased although none of its rows is flagged. The result has
        ``is_drifted`` and ``p_value``. Replicate scans count once, and unusable spectra not at all.
        """
        queries = prepare_queries(self.state, spectra, resample=resample, invalid="empty")
        return detect_batch_drift(self.state, sample_for_drift(self.state, queries))

    def predict_stream(
        self,
        blocks: Iterable[SpectraLike] | Image,
        *,
        resample: bool = False,
        invalid: InvalidPolicy = "empty",
        average_replicates: bool = False,
        client: Client | None = None,
        keep_preview: bool = False,
    ) -> PredictionStream:
        """Predict blocks of spectra one at a time, in memory that does not grow with their number.

        Parameters
        ----------
        blocks : iterable of Spectra or DataFrame, or Image
            For example from `vicinal.io.iter_spectra` or `vicinal.io.open_image`.
        resample, invalid
            As in `predict`, but by default an unusable spectrum gives an empty row.
        average_replicates : bool, default=False
            As in `predict`. There is then one table, after the last block.
        client : distributed.Client, optional
            Predict on a Dask cluster.
        keep_preview : bool, default=False
            Keep a subsample of the rows and spectra in the summary, for plotting.
        """
        check_choice("invalid", invalid, ("error", "empty"))
        options = StreamOptions(resample, invalid, keep_preview, average_replicates)
        return PredictionStream(self.state, blocks, options, client)

    def predict_image(
        self,
        image: Image,
        path: FilePath,
        *,
        resample: bool = False,
        client: Client | None = None,
        keep_preview: bool = False,
        overwrite: bool = False,
    ) -> ImagePrediction:
        """Predict every pixel of an image from `vicinal.io.open_image`, and write an ENVI map.

        The layers are the `columns`. A class is its index from 0, and the flag is 0 or 1. Masked
        and unusable pixels are NaN. A file at ``path`` that is not such a map is replaced only
        with ``overwrite``. The other options are those of `predict_stream`.
        """
        options = StreamOptions(resample, "empty", keep_preview)
        return predict_image(self.state, image, path, options, client, overwrite=overwrite)

    def align(self, spectra: SpectraLike, *, resample: bool = False) -> pd.DataFrame:
        """Return spectra on the library's axis and, after a transfer, as from its instrument."""
        return align_spectra(self.state, spectra, resample=resample)

    @_with_default_output
    def scores(self, spectra: SpectraLike | None = None, *, resample: bool = False) -> pd.DataFrame:
        """Project spectra, or the library itself, into the space where GH and NH are measured.

        The columns are ``PC1``, ``PC2``, ... (each of unit variance in the library), then the
        measures that `limits` names. For the library those are held-out values.
        """
        return compute_score_table(self.state, spectra, resample=resample)

    @_with_default_output
    def preprocessed(
        self,
        spectra: SpectraLike | slice | None = None,
        target: str | None = None,
        *,
        resample: bool = False,
    ) -> pd.DataFrame:
        """Return spectra as a target's estimator receives them.

        ``spectra`` may also be None, for the library, or a slice of its rows.
        """
        if spectra is None or isinstance(spectra, slice):
            frame = self.spectra.iloc[spectra or slice(None)]
        else:
            frame = self.align(spectra, resample=resample)
        return self.target(target).model.transform(frame)

    @_with_default_output
    def explain(
        self,
        spectra: SpectraLike,
        target: str | None = None,
        *,
        coefficients: bool = True,
        max_neighbors: int | None = None,
        resample: bool = False,
        invalid: InvalidPolicy = "error",
    ) -> Explanation:
        """Return the neighbours behind each prediction and, unless declined, its coefficients.

        With ``invalid="empty"``, unusable spectra are skipped.
        """
        check_choice("invalid", invalid, ("error", "empty"))
        if max_neighbors is not None:
            check_count("max_neighbors", max_neighbors)
        return explain_predictions(
            self.state,
            self.target(target),
            align_spectra(self.state, spectra, resample=resample, invalid=invalid),
            with_coefficients=coefficients,
            max_neighbors=max_neighbors,
        )

    @_with_default_output
    def validate(
        self, spectra: SpectraLike, *, group: GroupLike | None = None, resample: bool = False
    ) -> Validation:
        """Score the calibration on samples with reference values, by ``group`` too."""
        return validate_state(self.state, spectra, group, resample=resample)

    def suggest(self, batch: SpectraLike, n: int = 10, *, resample: bool = False) -> pd.DataFrame:
        """Return the ``n`` samples of a batch that are most worth sending to the lab, best first.

        They are unlike the library and each other, and like many others of the batch. The table
        is that of `predict`, after the columns ``rank`` and ``position`` (in the batch). If a
        target has one of those names, the added column gets the prefix ``suggestion_``.
        """
        return suggest_samples(self.state, batch, check_count("n", n), resample=resample)

    @_with_default_output
    def update(
        self,
        spectra: SpectraLike | None = None,
        *,
        remove: ExclusionLike | None = None,
        group: GroupLike | None = None,
        keep_outliers: bool = False,
        resample: bool = False,
        n_jobs: int | None = None,
    ) -> Calibration:
        """Return a calibration with samples added, replaced or removed.

        The preprocessing, the selected wavelengths and the hyperparameters stay as they are; the
        error, the intervals and the limits are estimated again. ``history[-1]`` says what changed.

        Parameters
        ----------
        spectra : Spectra or DataFrame, optional
            Samples with reference values. Rows that the library holds already are skipped, and a
            different value for one of its samples replaces the old one.
        remove : DataFrame or list of ids, optional
            Samples, or single values, to remove first, in the form of `calibrate`'s ``exclude``.
        group : str or array, optional
            By default, the column that `calibrate` was given.
        keep_outliers : bool, default=False
            Accept rows that look wrong, and those that were excluded before.
        resample, n_jobs
            As in `predict`.
        """
        with limit_threads(n_jobs):
            state = update_state(
                self.state, spectra, remove, group, keep_outliers=keep_outliers, resample=resample
            )
        return _wrap_derived_state(state)

    @_with_default_output
    def with_transfer(
        self,
        second: SpectraLike,
        first: SpectraLike | None = None,
        *,
        window: int | None = None,
        keep_outliers: bool = False,
    ) -> Calibration:
        """Return a calibration for the spectra of a second instrument.

        Its figures, intervals and limits include the cross-validated error of the mapping.

        Parameters
        ----------
        second, first : Spectra or DataFrame
            The same samples, matched by id, on the second instrument and on the library's. Without
            ``first`` they are looked up in the library. Two arrays are matched by position.
        window : int, optional
            Use piecewise direct standardisation with this odd window. By default, validation on
            the standards chooses among a mean offset and several windows.
        keep_outliers : bool, default=False
            Use standards that look broken or mismatched.
        """
        state = transfer_state(self.state, second, first, window, keep_outliers=keep_outliers)
        return _wrap_derived_state(state)

    @_with_default_output
    def with_correction(
        self,
        spectra: SpectraLike,
        *,
        slope: bool | None = None,
        keep_outliers: bool = False,
        resample: bool = False,
    ) -> Calibration:
        """Return a calibration that is corrected on samples with reference values.

        Its figures and intervals include the cross-validated error on those samples.

        Parameters
        ----------
        spectra : Spectra or DataFrame
        slope : bool, optional
            True fits a slope and a bias, and False a bias alone. By default each is fitted only
            if the samples show it significantly.
        keep_outliers : bool, default=False
            Use samples whose value or spectrum looks wrong.
        resample : bool, default=False
        """
        state = correct_state(
            self.state, spectra, slope=slope, keep_outliers=keep_outliers, resample=resample
        )
        return _wrap_derived_state(state)

    def with_limits(self, **limits: float | None) -> Calibration:
        """Return a calibration with other flag limits, such as ``GH=3``.

        The names are the keys of `limits`, and None restores the automatic limit. Predictions and
        intervals do not change.
        """
        return Calibration(with_user_limits(self.state, limits))

    @_with_default_output
    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the model file atomically. It contains the library's spectra, ids and values.

        An existing file is replaced only if it is a calibration of the same targets, or with
        ``overwrite``.
        """
        save_state(self.state, Path(path), overwrite=overwrite)

    @property
    def is_compact(self) -> bool:
        """Whether this calibration was exported without its library."""
        return self.state.library is None

    @_with_default_output
    def compact(self, *, n_jobs: int | None = None) -> Calibration:
        """Return the calibration without its library, with its own error, intervals and limits."""
        with limit_threads(n_jobs):
            return Calibration(compact_state(self.state))

    def export(
        self, path: FilePath, *, overwrite: bool = False, n_jobs: int | None = None
    ) -> ExportSummary:
        """Write the calibration without its library, in the form that the suffix names.

        ``.vicinal`` is a compact model file, and ``.onnx`` the same model as an ONNX graph. A
        linear model can also be an equation (``.json``) or a sheet of coefficients (``.csv``,
        ``.tsv`` or ``.xlsx``). An existing file of another kind is replaced only with
        ``overwrite``.
        """
        with limit_threads(n_jobs):
            return export_state(self.state, path, overwrite=overwrite)


def _wrap_derived_state(state: CalibrationState) -> Calibration:
    for note in state.provenance.history[-1].notes:
        if note.code is NoteCode.ERROR_INCREASED:
            warnings.warn(describe_note(note), stacklevel=4)
    return Calibration(state)


@_with_default_output
def load(path: FilePath) -> Calibration:
    """Read a model file, and verify that it still predicts as it did when it was saved."""
    return Calibration(load_state(Path(path)))


def calibrate(
    library: Spectra | pd.DataFrame,
    target: str | Sequence[str],
    method: str = "auto",
    *,
    group: GroupLike | None = None,
    preprocess: PreprocessLike | None = None,
    model: BaseEstimator | None = None,
    select: bool | int | BaseEstimator | None = None,
    task: str = "auto",
    n_components: int | None = None,
    n_neighbors: int | None = None,
    exclude: ExclusionLike | None = None,
    keep_outliers: bool = False,
    detect_dependence: bool = True,
    limits: Mapping[str, float] | None = None,
    level: float = 0.95,
    cv: CrossValidationLike | None = None,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = None,
) -> Calibration:
    """Fit a calibration, cross-validate its error, and set its intervals and flags.

    Parameters
    ----------
    library : Spectra or DataFrame
    target : str or list of str
        Columns of reference values; a text column is classified. Each target gets its own model,
        from all the rows that have it.
    method : {"auto", "local", "pls", "robust-pls", "pcr"}, default="auto"
        A `SpectralEnsemble`, a tuned local PLS, global PLS, robust PLS, or principal component
        regression. The last two predict only numbers.
    group : str or array of shape (samples,), optional
        Rows of one group stay in one fold, as replicate scans always do.
    preprocess : str or list of steps, optional
        A recipe such as ``"snv,d2"`` or ``"none"``. By default validation chooses among a few
        standard ones, except in front of a ``model``, where ``"auto"`` asks for that.
    model : estimator or Pipeline, optional
        Any of vicinal's estimators, or a pipeline of them, in place of ``method``.
    select : bool, int or selector, optional
        Choose wavelengths first, by `IntervalPLS`: with its defaults, with this many intervals,
        or as given.
    task : {"auto", "regression", "classification"}, default="auto"
        What a numeric target is. ``"auto"`` refuses one that looks like class codes (1, 2, 3).
    n_components, n_neighbors : int, optional
        Fix the number of latent variables (any method but ``"auto"``), or of neighbours
        (``"local"``), which validation would otherwise choose.
    exclude : DataFrame or list of ids, optional
        Samples or single values to leave out: the columns ``id``, ``target`` (empty for all
        targets) and ``reason``.
    keep_outliers : bool, default=False
        Keep gross errors, such as missing-value codes, decimal slips and broken spectra. By
        default they are left out, and listed in `Calibration.excluded_samples`.
    detect_dependence : bool, default=True
        Find replicate scans under different ids, and batches of similar rows, and keep them in one
        fold. With False, only ``group``, repeated ids and identical spectra count.
    limits : dict, optional
        Flag limits, as in `Calibration.with_limits`.
    level : float, default=0.95
        The coverage of the prediction intervals.
    cv : int, "loo", splitter, fold labels or list of (train, test), optional
        The folds that measure the error: five by default, or one per group if there are fewer.
        Every choice is made again inside each. A large library is validated on a subsample.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; all cores by default.

    Examples
    --------
    >>> from vicinal.simulate import simulate_library
    >>> calibration = calibrate(simulate_library(60, 50), "protein", "pls")
    >>> calibration.predict(simulate_library(3, 50, seed=1)).columns.tolist()
    ['protein', 'protein_low', 'protein_high', 'GH', 'NH', 'residual', 'flag']
    """
    if check_number("level", level, 0, 1, exclude_low=True) == 1:
        raise InvalidParameterError("level=1, but it must be below 1, such as 0.95.")
    seed = _convert_to_seed(random_state)
    options = check_model_options(
        method,
        preprocess,
        model,
        select,
        task=task,
        n_components=n_components,
        n_neighbors=n_neighbors,
        random_state=seed,
    )
    user_limits = check_limits(limits or {})
    with limit_threads(n_jobs), config_context(transform_output="default"):
        spectra = convert_to_spectra(library, "library")
        has_given_folds = np.iterable(cv) and not isinstance(cv, str)
        config = CalibrationConfig(
            method=method if model is None else "model",
            group_column=spectra.column(group) if isinstance(group, str) else None,
            preprocess=None if options.given_steps is None else describe_steps(options.given_steps),
            model=convert_to_json_value(model),
            select=convert_to_json_value(select),
            level=float(level),
            cv="given folds" if has_given_folds else convert_to_json_value(cv),
            random_state=seed,
            keep_outliers=bool(keep_outliers),
            detect_dependence=bool(detect_dependence),
            n_components=options.n_components,
            n_neighbors=options.n_neighbors,
        )
        screened = screen_library(spectra, target, group, exclude, options, config)
        del library, spectra  # a large library is then held once, unless the caller keeps it too
        state = fit_state(screened, options, cv, config)
    calibration = Calibration(set_limits(state, user_limits))
    for message in calibration.warnings:
        warnings.warn(message, stacklevel=2)
    return calibration


def _convert_to_seed(random_state: RandomStateLike) -> int | None:
    """A model file can store an integer, but not a generator."""
    generator = check_random_state(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(generator.randint(2**31))
    return None if random_state is None else int(random_state)

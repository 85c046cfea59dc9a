"""Converts a format 1 document, which vicinal 0.1 wrote, to a format 2 manifest.

Format 1 is a dump of the object graph under the Python names of that release. This module is the
only one that knows those names. It imports no model class, and it writes version 1 of each type,
so it needs no change when a class or a codec changes.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vicinal.scoring import replicate_groups
from vicinal.serialization.archive import ArchiveReader, Node, ObjectNode, make_corruption_error

_ESTIMATOR_TAGS = frozendict(
    SNV="snv",
    Detrend="detrend",
    MSC="msc",
    EMSC="emsc",
    SavitzkyGolay="savitzky_golay",
    GapDerivative="gap_derivative",
    RangeCut="range_cut",
    Resample="resample",
    PiecewiseDirectStandardization="piecewise_direct_standardization",
    PLSRegressor="pls",
    PLSRegressorCV="pls_cv",
    PCRegressor="pcr",
    PCRegressorCV="pcr_cv",
    RobustPLSRegressor="robust_pls",
    RobustPLSRegressorCV="robust_pls_cv",
    PLSClassifier="pls_classifier",
    PLSClassifierCV="pls_classifier_cv",
    CanonicalCorrelation="canonical_correlation",
    PCADistances="pca_distances",
    Dissimilarity="dissimilarity",
    SpectralNeighbors="neighbor_search",
    LocalPLSRegressor="local_pls",
    LocalPLSRegressorCV="local_pls_cv",
    LocalPLSClassifier="local_pls_classifier",
    LocalPLSClassifierCV="local_pls_classifier_cv",
    IntervalPLS="interval_pls",
    StepwiseSelector="stepwise_selector",
    SpectralEnsemble="ensemble",
)
_SPLITTER_TAGS = frozendict(
    VenetianBlinds="venetian_blinds",
    RandomFolds="random_folds",
    SystematicSplit="systematic_split",
    HoldOut="hold_out",
    KFold="k_fold",
    GroupKFold="group_k_fold",
    StratifiedKFold="stratified_k_fold",
    StratifiedGroupKFold="stratified_group_k_fold",
    RepeatedKFold="repeated_k_fold",
    RepeatedStratifiedKFold="repeated_stratified_k_fold",
    ShuffleSplit="shuffle_split",
    GroupShuffleSplit="group_shuffle_split",
    StratifiedShuffleSplit="stratified_shuffle_split",
    LeaveOneOut="leave_one_out",
    LeaveOneGroupOut="leave_one_group_out",
    LeavePOut="leave_p_out",
    LeavePGroupsOut="leave_p_groups_out",
    PredefinedSplit="predefined_split",
    TimeSeriesSplit="time_series_split",
)
# The parameters and fitted attributes of those classes whose key is not simply their name less a
# trailing underscore.
_ESTIMATOR_KEYS = frozendict(
    n_features_in_="column_count",
    feature_names_in_="column_names",
    n_components="component_count",
    n_components_="component_count",
    global_n_components_="global_component_count",
    n_neighbors="neighbor_count",
    n_samples_="sample_count",
    n_iter_="iteration_count",
    max_iter="max_iterations",
    tol="tolerance",
    deriv="derivative_order",
    coef_="coefficients",
    x_coef_="x_coefficients",
    y_coef_="y_coefficients",
    y_fit_="reference_values",
    sharpness_="inverse_temperature",
    gain_="column_weights",
    unit_="target_scale",
    models_="members",
    members_="member_table",
    n_splits="split_count",
    n_repeats="repeat_count",
    n_groups="group_count",
    p="row_count",
    test_fold="fold_labels",
)
# The tag of each dataclass that keeps its structure, and its renamed fields.
_RECORD_TYPES: frozendict[str, tuple[str, dict[str, str]]] = frozendict(
    Instrument=("axis", {}),
    Transfer=("instrument_transfer", {"instrument": "axis", "spectra": "example_spectra"}),
    HeldOut=("held_out_predictions", {"answers": "predictions", "spread": "spreads"}),
    Components=(
        "principal_components",
        {
            "gain": "column_weights",
            "axes": "loadings",
            "deviations": "score_sds",
            "leading": "leading_count",
            "noise": "residual_sds",
            "ordered": "has_shape_measures",
        },
    ),
    Difficulty=(
        "difficulty_model",
        {"low": "feature_minima", "high": "feature_maxima", "centre": "feature_means"},
    ),
    View=("view", {"name": "recipe", "taps": "kernel", "columns": "column_count"}),
    GlobalMember=("global_pls_member", {"ranges": "component_ranges"}),
    LocalMember=(
        "local_pls_member",
        {"scores": "score_count", "sizes": "neighbor_counts", "ranges": "component_ranges"},
    ),
    KernelMember=("gaussian_process_member", {}),
    GaussianProcess=(
        "gaussian_process",
        {
            "gains": "inverse_length_scales",
            "linear": "linear_variance",
            "centers": "expert_centers",
            "rows": "expert_rows",
            "levels": "expert_means",
            "duals": "dual_coefficients",
        },
    ),
)
# The Savitzky-Golay window, degree and derivative order of each view that has a filter.
_VIEW_FILTERS = frozendict(
    {
        "d1": (11, 2, 1),
        "snv, d1": (11, 2, 1),
        "snv, d2": (21, 3, 2),
        "d1, snv": (7, 2, 1),
        "d2, snv": (11, 2, 2),
    }
)
_HISTORY_COUNT_KEYS = ("without_value", "already_in_library")


def convert_document(archive: ArchiveReader, document: ObjectNode) -> ObjectNode:
    """Return the manifest of a format 1 document. Its arrays stay in ``archive``."""
    try:
        return Converter(archive).convert_document(document)
    except (LookupError, TypeError) as error:  # the converter only indexes the document
        reason = f"invalid format 1 document: {error!r}"
        raise make_corruption_error(archive.path, reason) from error


def _make_node(tag: str, /, **fields: Node) -> ObjectNode:
    return {"type": tag, "version": 1, **fields}


def _make_tuple(items: list[Node]) -> ObjectNode:
    return {"type": "tuple", "items": items}


def _make_frozen_mapping(mapping: dict[str, Node]) -> ObjectNode:
    return {"type": "frozen_mapping", "keys": list(mapping), "values": list(mapping.values())}


class Converter:
    """Converts the nodes of one document. Arrays that it computes appear in the nodes directly."""

    def __init__(self, archive: ArchiveReader) -> None:
        self._archive = archive

    def convert_document(self, document: ObjectNode) -> ObjectNode:
        calibration = document["calibration"]["settings"]
        record = document["record"]
        library = self._convert_library(calibration)
        columns = self.convert_node(document["library"][1])
        probes, expected = document["check"]
        return _make_node(
            "calibration",
            provenance=_convert_provenance(record),
            config=_convert_config(record["settings"]),
            axis=self.convert_node(calibration["instrument"]),
            library=library,
            outlier_detector=self.convert_node(calibration["screen"]),
            transfer=self.convert_node(calibration["transfer"]),
            targets=[
                self._convert_target(target["settings"], library["sample_codes"])
                for _, target in calibration["targets"]["dict"]
            ],
            derived_arrays=[
                self._convert_recipe(recipe, library["spectra"], columns)
                for recipe in document["derived"]
            ],
            verification=_make_node(
                "verification",
                spectra=self.convert_node(probes),
                predictions=self.convert_node(expected),
            ),
        )

    def convert_node(self, node: Node) -> Node:
        convert = self.convert_node
        if isinstance(node, list):
            return [convert(item) if isinstance(item, list | dict) else item for item in node]
        if not isinstance(node, dict):
            return node
        match node:
            case {"array": int(number)} if number < 0:
                return {"type": "derived_array", "index": -number - 1}
            case {"array": int(number)}:
                return {"type": "array", "path": f"arrays/{number}.npy"}
            case {"class": str(class_name), "settings": dict(settings)}:
                return self._convert_instance(class_name, settings, node.get("fitted"))
            case {"float": text}:
                return {"type": "float", "value": text}
            case {"tuple": items}:
                return _make_tuple(convert(items))
            case {"range": bounds}:
                return {"type": "range", "bounds": bounds}
            case {"dict": pairs}:
                keys = convert([pair[0] for pair in pairs])
                values = convert([pair[1] for pair in pairs])
                return {"type": "mapping", "keys": keys, "values": values}
            case {"objects": items, "shape": shape}:
                return {"type": "object_array", "shape": shape, "items": convert(items)}
            case {"index": labels, "name": name}:
                return {"type": "index", "labels": convert(labels), "name": convert(name)}
            case {"series": [values, index], "name": name}:
                parts = {"values": values, "index": index, "name": name}
                return {"type": "series"} | self._convert_fields(parts)
            case {"frame": [values, index, columns]}:
                parts = {"values": values, "index": index, "columns": columns}
                return {"type": "table"} | self._convert_fields(parts)
        raise make_corruption_error(self._archive.path, f"unknown entry {list(node)[:3]}")

    def _convert_fields(self, fields: ObjectNode) -> ObjectNode:
        return {name: self.convert_node(node) for name, node in fields.items()}

    def _convert_attributes(self, attributes: ObjectNode) -> ObjectNode:
        return {
            _ESTIMATOR_KEYS.get(name, name.removesuffix("_")): self.convert_node(node)
            for name, node in attributes.items()
        }

    def _read_array(self, converted: ObjectNode) -> NDArray[Any]:
        if converted["type"] == "object_array":
            return np.array(converted["items"], object)
        return self._archive.read_array(converted["path"])

    def _convert_instance(
        self, class_name: str, settings: ObjectNode, fitted: ObjectNode | None
    ) -> ObjectNode:
        if class_name in _ESTIMATOR_TAGS:
            node = _make_node(
                _ESTIMATOR_TAGS[class_name], params=self._convert_attributes(settings)
            )
            if fitted:
                node["state"] = self._convert_attributes(fitted)
                if class_name == "SpectralEnsemble":
                    self._restructure_ensemble(node["state"], fitted["models_"])
            return node
        if class_name in _SPLITTER_TAGS:
            return _make_node(_SPLITTER_TAGS[class_name], **self._convert_attributes(settings))
        if class_name in _RECORD_TYPES:
            return self._convert_record(class_name, settings)
        if class_name == "Screen":
            return _restructure_screen(self._convert_fields(settings))
        raise make_corruption_error(self._archive.path, f"unknown class {class_name!r}")

    def _convert_record(self, class_name: str, settings: ObjectNode) -> ObjectNode:
        tag, keys = _RECORD_TYPES[class_name]
        fields = {keys.get(name, name): self.convert_node(node) for name, node in settings.items()}
        if class_name == "View":
            fields["recipe"] = _describe_view(fields, len(self._read_array(fields["kernel"])))
        elif class_name == "KernelMember":
            pairs = [projection["items"] for projection in fields["projections"]]
            fields["projections"] = _make_tuple(
                [_make_node("projection", mean=pair[0], axes=pair[1]) for pair in pairs]
            )
        return _make_node(tag, **fields)

    def _restructure_ensemble(self, state: ObjectNode, old_members: list[ObjectNode]) -> None:
        classes = state.pop("classes")
        limits = state.pop("limits")["items"]
        if classes is None:
            state["task"] = _make_node(
                "ensemble_regression", lower_limit=limits[0], upper_limit=limits[1]
            )
        else:
            state["task"] = _make_node("ensemble_classification", classes=classes)
        self._relabel_member_table(state["member_table"], state, old_members)

    def _relabel_member_table(
        self, table: ObjectNode, state: ObjectNode, old_members: list[ObjectNode]
    ) -> None:
        """Replace the names of the views, which do not determine the steps, by their recipes."""
        recipes = {}
        for old_member, member, weights in zip(
            old_members, state["members"], state["weights"], strict=True
        ):
            old_views = old_member["settings"]["views"]["tuple"]
            old_label = " + ".join(view["settings"]["name"] for view in old_views)
            # Two views are named "none", so the member's weight completes the key.
            key = old_label, self._read_array(weights).sum()
            recipes[key] = " | ".join(view["recipe"] for view in member["views"]["items"])
        columns = dict(zip(table["columns"]["labels"]["items"], table["values"], strict=True))
        labels = columns["preprocessing"]
        keys = zip(labels["items"], self._read_array(columns["weight"]), strict=True)
        labels["items"] = [recipes.get(key, key[0]) for key in keys]

    def _convert_library(self, calibration: ObjectNode) -> ObjectNode:
        spectra = self.convert_node(calibration["library"])
        ids = self.convert_node(calibration["ids"])
        groups = self.convert_node(calibration["groups"])
        frame = pd.DataFrame(self._read_array(spectra), self._read_array(ids), copy=False)
        sample_codes = replicate_groups(frame)
        group_codes = sample_codes
        if groups is not None:
            group_codes = replicate_groups(frame, self._read_array(groups))
        return _make_node(
            "library",
            spectra=spectra,
            ids=ids,
            groups=groups,
            sample_codes=sample_codes,
            group_codes=group_codes,
        )

    def _convert_recipe(self, recipe: list[Node], spectra: Node, columns: Node) -> ObjectNode:
        source = self.convert_node(recipe[1])
        transform = self.convert_node(recipe[2])
        if recipe[0] == "view":
            return _make_node("view_of_spectra", spectra=source, view=transform)
        return _make_node(
            "preprocessed_spectra",
            spectra=spectra,
            columns=columns,
            rows=source,
            preprocessing=transform,
        )

    def _convert_target(self, target: ObjectNode, sample_codes: NDArray[Any]) -> ObjectNode:
        convert = self.convert_node
        chain = target["chain"]["settings"]
        trust = target["trust"]["settings"]
        rows = convert(target["rows"])
        evidence = _make_node(
            "target_samples",
            rows=rows,
            ids=convert(target["ids"]),
            sample_codes=sample_codes[self._read_array(rows)],
            values=convert(target["values"]),
            held_out=convert(target["held_out"]),
            baseline_predictions=convert(target["baseline"]),
            held_out_half_widths=None,
        )
        fields = {
            "name": target["name"],
            "preprocessing": convert(chain["steps"]),
            "model": convert(chain["estimator"]),
            "evidence": evidence,
            "missing_value_count": target["left_out"],
            "outlier_detector": convert(trust["screen"]),
            "hyperparameters": convert(target["chosen"]) | {"type": "frozen_mapping"},
            "preprocessing_scores": convert(target["preprocessing_scores"]),
            "tuning": convert(target["tuning"]),
        }
        if fields["model"]["type"] == "ensemble":
            old_members = chain["estimator"]["fitted"]["models_"]
            self._relabel_member_table(fields["tuning"], fields["model"]["state"], old_members)
        if target["classes"] is not None:
            return _make_node("classification", **fields, classes=convert(target["classes"]))

        intervals = trust["intervals"]["settings"]
        evidence["held_out_half_widths"] = convert(intervals["held_out_widths"])
        references = _make_node(
            "error_references",
            scores=convert(trust["points"]),
            values=convert(trust["values"]),
            absolute_errors=convert(trust["errors"]),
        )
        correction = convert(target["correction"]["tuple"])
        added_widths = dict(convert(target["added_widths"]["dict"]))
        return _make_node(
            "regression",
            **fields,
            intervals=_make_node(
                "conformal_intervals",
                references=references,
                difficulty=convert(intervals["difficulty"]),
                quantile=convert(intervals["factor"]),
                level=intervals["level"],
                residual_gain=trust["residual_gain"],
            ),
            trusted_range=self._compute_trusted_range(evidence, references),
            correction=_make_node("correction", intercept=correction[0], slope=correction[1]),
            transfer_half_width=added_widths.get("transfer", 0.0),
            correction_half_width=added_widths.get("correction", 0.0),
        )

    def _compute_trusted_range(self, evidence: ObjectNode, references: ObjectNode) -> ObjectNode:
        """Format 1 did not store the range. This is the formula of vicinal 0.1."""
        values = self._read_array(evidence["values"])
        predictions = self._read_array(evidence["held_out"]["predictions"])
        mean_error = self._read_array(references["absolute_errors"]).mean()
        margin = max(mean_error, 1e-9 * np.abs(values).max())
        typical_range = np.quantile(predictions, [0.01, 0.99], method="nearest")
        typical_range = typical_range.clip(values.min() - 3 * margin, values.max() + 3 * margin)
        lower = min(values.min() - margin, typical_range[0])
        upper = max(values.max() + margin, typical_range[1])
        return _make_tuple([float(lower), float(upper)])


def _restructure_screen(screen: ObjectNode) -> ObjectNode:
    return _make_node(
        "outlier_detector",
        components=screen["components"],
        reference_scores=screen["points"],
        fitted_limits=screen["own_limits"],
        held_out=_make_node(
            "held_out_measures", measures=screen["held_out"], spike_columns=screen["spike_columns"]
        ),
        minimum_limits=screen["least_limits"],
    )


def _describe_view(view: ObjectNode, kernel_length: int) -> str:
    """Return the recipe of the steps that a view's name stood for in vicinal 0.1."""
    steps = ["snv"] if view["snv_before"] else []
    window = 1
    if view["recipe"] in _VIEW_FILTERS:
        nominal_window, degree, derivative_order = _VIEW_FILTERS[view["recipe"]]
        column_count = view["column_count"]
        widened = nominal_window * max(1, column_count / 1100)
        window = int(min(widened, max(5, column_count / 4))) | 1
        steps.append(f"savgol:{window}:{degree}:{derivative_order}:trim")
    bin_size = kernel_length - window + 1
    if bin_size > 1:
        steps.append(f"bin:{bin_size}")
    if view["snv_after"]:
        steps.append("snv")
    return ",".join(steps) or "none"


def _convert_config(settings: ObjectNode) -> ObjectNode:
    unchanged_keys = ("method", "preprocess", "model", "select", "level", "cv", "random_state")
    unchanged = {key: settings[key] for key in unchanged_keys}
    return _make_node("config", **unchanged, group_column=settings["group"])


def _convert_provenance(record: ObjectNode) -> ObjectNode:
    history = [
        _make_node(
            "history_entry",
            action=entry["action"],
            date=None,
            sample_count=entry["samples"],
            sources=_convert_sources(entry["sources"]),
            versions=_make_frozen_mapping(entry.get("versions", {})),
            counts=_make_frozen_mapping(
                {key: entry[key] for key in _HISTORY_COUNT_KEYS if key in entry}
            ),
        )
        for entry in record["history"]
    ]
    return _make_node(
        "provenance",
        date=None,
        versions=_make_frozen_mapping(record["versions"]),
        sources=_convert_sources(record["sources"]),
        history=_make_tuple(history),
    )


def _convert_sources(sources: list[ObjectNode]) -> ObjectNode:
    return _make_tuple([_make_node("source_file", **source) for source in sources])

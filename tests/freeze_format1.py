"""Write the frozen format 1 model files and the results that vicinal 0.1 computed from them.

Run this script with vicinal 0.1 installed. Every later release must open these files and
reproduce the results, so the script never replaces an existing file.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.pipeline import make_pipeline
from vicinal.calibration.archive import write_archive
from vicinal.calibration.encoding import Encoder

import vicinal
from vicinal import preprocessing, scoring
from vicinal.simulate import simulate_library

DIRECTORY = Path(__file__).parent / "serialization" / "frozen" / "format1"
WAVELENGTH_COUNT = 30
EXPLAINED_QUERY_COUNT = 2


def simulate_table(row_count, seed, id_prefix):
    table = simulate_library(row_count, WAVELENGTH_COUNT, n_materials=2, seed=seed).round(6)
    table = table.set_axis(id_prefix + table.index).rename_axis("id")
    table.insert(0, "batch", [f"{id_prefix}batch{row // 3}" for row in range(row_count)])
    return table


def simulate_second_instrument(table):
    """Return the table with a gain, an offset and every third wavelength missing."""
    spectra = vicinal.Spectra.from_frame(table)
    values = (1.05 * spectra.X + 0.02).round(6)
    is_kept = np.arange(values.shape[1]) % 3 != 1
    return pd.concat([spectra.meta, values.loc[:, is_kept]], axis=1)


def convert_to_named_columns(table):
    spectra = vicinal.Spectra.from_frame(table)
    values = spectra.X.iloc[:, ::5].set_axis([f"sensor_{letter}" for letter in "abcdef"], axis=1)
    return vicinal.Spectra(values, spectra.meta)


def convert_to_positional_columns(table):
    spectra = vicinal.Spectra.from_frame(table)
    return vicinal.Spectra(pd.DataFrame(spectra.X.to_numpy(), spectra.X.index), spectra.meta)


# The queries and the added samples must be presented to a calibration as its library was.
INPUT_CONVERTERS = {
    "unchanged": vicinal.Spectra.from_frame,
    "second_instrument": lambda table: vicinal.Spectra.from_frame(
        simulate_second_instrument(table)
    ),
    "named_columns": convert_to_named_columns,
    "positional_columns": convert_to_positional_columns,
}


def fit_original_cases():
    """Fit the four calibrations that were frozen with the release itself."""
    library = simulate_library(40, WAVELENGTH_COUNT, n_materials=2)
    return {
        "auto": vicinal.calibrate(library, "protein"),
        "local": vicinal.calibrate(library, "protein", "local", preprocess="snv,d1"),
        "pls": vicinal.calibrate(library, ["protein", "fat"], "pls", select=6),
        "classes": vicinal.calibrate(library, "material"),
    }


def fit_estimator_cases(library):
    """Fit calibrations that, together, hold every estimator, step and splitter."""
    X = vicinal.Spectra.from_frame(library).X
    axis = X.columns.to_numpy()
    correlation = vicinal.Dissimilarity("correlation", window=5)
    projection = vicinal.Dissimilarity("mahalanobis", projection="pca", n_components="opc")
    regressors = {
        "pcr": [preprocessing.MSC(), vicinal.PCRegressor(4, scale=True)],
        "pcr_cv": [
            preprocessing.EMSC(1, interferents=X.iloc[0] - X.iloc[1]),
            vicinal.PCRegressorCV(5, cv=scoring.RandomFolds(3, 2)),
        ],
        "pls_cv": [
            preprocessing.Detrend(1),
            preprocessing.GapDerivative(1, 2),
            vicinal.PLSRegressorCV(5, cv=scoring.SystematicSplit(), algorithm="simpls"),
        ],
        "robust": [
            preprocessing.RangeCut([(axis[2], axis[12]), (axis[16], np.inf)]),
            vicinal.RobustPLSRegressor(3),
        ],
        "robust_cv": [
            preprocessing.Resample(np.linspace(axis[1], axis[-2], 20)),
            vicinal.RobustPLSRegressorCV(3, cv=scoring.VenetianBlinds(3)),
        ],
        "canonical": [
            vicinal.PLSRegressor(4),
            vicinal.CanonicalCorrelation(),
            vicinal.PLSRegressor(1),
        ],
        "stepwise": [preprocessing.SNV(1), vicinal.StepwiseSelector(max_features=4)],
        "interval_pls": [vicinal.IntervalPLS(4, max_components=4, cv=scoring.HoldOut([1, 5, 9]))],
        "local_cv": [
            preprocessing.SavitzkyGolay(5, 2, 1, edges="trim", spacing="axis"),
            vicinal.LocalPLSRegressorCV(
                [12, 16],
                3,
                dissimilarity=[None, correlation],
                bandwidth=[2.0, np.inf],
                cv=model_selection.KFold(3, shuffle=True, random_state=1),
            ),
        ],
        "local_spiked": [
            vicinal.LocalPLSRegressor(
                15,
                4,
                dissimilarity=projection,
                include_ids=list(library.index[:2]),
                exclude=[4],
                average="weighted",
                clip=True,
            )
        ],
        "local_on_scores": [
            vicinal.Dissimilarity(projection="pca", n_components=6),
            vicinal.LocalPLSRegressor(None, 3, radius=0.5, min_neighbors=10),
        ],
        "ensemble_after_selection": [
            vicinal.StepwiseSelector(min_features=3, max_features=5),
            vicinal.SpectralEnsemble(cv=2),
        ],
    }
    priors = dict.fromkeys(library["material"], 1.0)
    classifiers = {
        "pls_classifier": [vicinal.PLSClassifier(3)],
        "pls_classifier_cv": [vicinal.PLSClassifierCV(4, cv=3)],
        "local_classifier": [vicinal.LocalPLSClassifier(20, 2, discriminant="qda", priors=priors)],
        "local_classifier_cv": [vicinal.LocalPLSClassifierCV([20], 2, bandwidth=[2.0], cv=3)],
    }
    return {
        name: vicinal.calibrate(library, target, model=make_pipeline(*steps), cv=2)
        for target, pipelines in (("protein", regressors), ("material", classifiers))
        for name, steps in pipelines.items()
    }


def fit_workflow_cases(library):
    """Fit calibrations with groups, several targets, an update, a correction or a transfer."""
    incomplete = library.copy()
    incomplete.loc[incomplete.index[:6], "fat"] = np.nan
    incomplete.loc[incomplete.index[4:9], "material"] = np.nan
    multiple = vicinal.calibrate(incomplete, ["protein", "fat", "material"], "pls", level=0.9)
    ensemble = vicinal.calibrate(incomplete, "fat", preprocess="snv", group="batch", cv=3)
    local = vicinal.calibrate(
        incomplete, ["fat", "protein"], model=vicinal.LocalPLSRegressor(15, 4)
    )
    standards = simulate_table(8, 3, "standard")
    biased = standards.assign(protein=1.1 * standards["protein"] + 0.5)
    transferred = multiple.with_transfer(simulate_second_instrument(library[:12]), window=5)
    replicated = pd.concat([library[:15], library[:15]])
    coded = library.assign(code=pd.factorize(library["material"])[0] + 1.0)
    return {
        "multiple_targets": multiple,
        "grouped_ensemble": ensemble,
        "local_with_missing_values": local,
        "replicated": vicinal.calibrate(replicated, "protein", "pls", group="batch"),
        "numeric_classes": vicinal.calibrate(coded, "code", model=vicinal.PLSClassifier(2)),
        "updated_ensemble": ensemble.update(standards),
        "updated_local": local.update(standards),
        "corrected": local.with_correction(biased),
        "transferred": transferred,
        "transferred_corrected": transferred.with_correction(simulate_second_instrument(biased)),
        "named_columns": vicinal.calibrate(convert_to_named_columns(library), "protein", cv=2),
        "positional_columns": vicinal.calibrate(
            convert_to_positional_columns(library), "protein", "pls"
        ),
    }


def get_input_kind(case_name):
    if case_name.startswith("transferred"):
        return "second_instrument"
    return case_name if case_name in INPUT_CONVERTERS else "unchanged"


def convert_table(table):
    if table is None:
        return None
    return json.loads(table.to_json(orient="split", double_precision=12))


def record_results(calibration, queries, additions):
    explanations = {}
    for name in calibration.targets:
        explanation = calibration.explain(queries[:EXPLAINED_QUERY_COUNT], name)
        explanations[name] = {
            "neighbors": convert_table(explanation.neighbors),
            "coefficients": convert_table(explanation.coefficients),
            "intercepts": convert_table(explanation.intercepts),
        }
    return {
        "predict": convert_table(calibration.predict(queries)),
        "explain": explanations,
        "update": convert_table(calibration.update(additions).predict(queries)),
        "summary": calibration.summary(),
    }


def freeze_standalone_objects(library):
    """Freeze the classes that format 1 can encode, but that no calibration above holds."""
    X = vicinal.Spectra.from_frame(library).X
    detector = vicinal.PCADistances(3).fit(X)
    splitters = [
        model_selection.GroupKFold(3),
        model_selection.GroupShuffleSplit(2, test_size=0.3, random_state=1),
        model_selection.KFold(3),
        model_selection.LeaveOneGroupOut(),
        model_selection.LeaveOneOut(),
        model_selection.LeavePGroupsOut(2),
        model_selection.LeavePOut(2),
        model_selection.PredefinedSplit([0, 1, -1] * 4),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=1),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1),
        model_selection.ShuffleSplit(2, test_size=0.3, random_state=1),
        model_selection.StratifiedGroupKFold(2),
        model_selection.StratifiedKFold(2, shuffle=True, random_state=1),
        model_selection.StratifiedShuffleSplit(2, test_size=0.3, random_state=1),
        model_selection.TimeSeriesSplit(3, gap=1),
    ]
    encoder = Encoder()
    content = {
        "detector": encoder.encode(detector),
        "distances": detector.distances(X[:4]).tolist(),
        "splitters": encoder.encode(splitters),
        "splitter_descriptions": [repr(splitter) for splitter in splitters],
    }
    write_archive(DIRECTORY / "standalone.zip", content, encoder.arrays)


def main():
    warnings.simplefilter("ignore")
    library = simulate_table(30, 0, "library")
    additions = simulate_table(6, 2, "added")
    additions["code"] = additions["material"].map(
        {label: code + 1.0 for code, label in enumerate(library["material"].unique())}
    )
    # The third material is not in the library, so some queries are flagged.
    queries = simulate_library(6, WAVELENGTH_COUNT, n_materials=3, seed=1).round(6)
    inputs = {}
    for kind, convert in INPUT_CONVERTERS.items():
        inputs[kind] = convert(queries), convert(additions)

    cases = fit_original_cases() | fit_estimator_cases(library) | fit_workflow_cases(library)
    for name, calibration in cases.items():
        path = DIRECTORY / f"{name}.vicinal"
        if not path.exists():
            calibration.save(path)
    for name in cases:
        path = DIRECTORY / f"{name}.json"
        if not path.exists():
            kind = get_input_kind(name)
            results = record_results(vicinal.load(path.with_suffix(".vicinal")), *inputs[kind])
            path.write_text(json.dumps({"inputs": kind} | results, separators=(",", ":")) + "\n")

    if not (DIRECTORY / "inputs.json").exists():
        tables = {
            kind: {
                role: {"X": convert_table(spectra.X), "meta": convert_table(spectra.meta)}
                for role, spectra in zip(("queries", "additions"), pair, strict=True)
            }
            for kind, pair in inputs.items()
        }
        (DIRECTORY / "inputs.json").write_text(json.dumps(tables, separators=(",", ":")) + "\n")
    if not (DIRECTORY / "standalone.zip").exists():
        freeze_standalone_objects(library)


if __name__ == "__main__":
    main()

"""Write the frozen format 2 model files, and record their results.

Every later release must open these files and reproduce the results, so the script never replaces
an existing file. For a new codec, add a case and run it again.
"""

import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
from encoded_values import (
    compute_result,
    fit_default_estimator,
    list_candidate_members,
    list_public_estimators,
    write_value,
)
from frozen_models import FROZEN_DIRECTORY, read_inputs
from sklearn.pipeline import make_pipeline

import vicinal
from vicinal import preprocessing
from vicinal.ensemble.views import ViewCache
from vicinal.io import write_spectra
from vicinal.serialization.archive import open_archive
from vicinal.serialization.decoder import Decoder
from vicinal.serialization.format1 import Converter
from vicinal.simulate import simulate_library

DIRECTORY = FROZEN_DIRECTORY / "format2"


def simulate_spectra(row_count, seed):
    table = simulate_library(row_count, 30, n_materials=2, seed=seed).round(6)
    return vicinal.Spectra.from_frame(table.set_axis(f"lot{seed}-" + table.index))


def convert_to_second_instrument(spectra):
    columns = read_inputs("second_instrument")[0].X.columns
    X = (1.05 * spectra.X + 0.02).iloc[:, np.arange(30) % 3 != 1]
    return vicinal.Spectra(X.set_axis(columns, axis=1), spectra.meta)


def fit_maintained(library):
    """Fit from a file with a gross error, then update, transfer, correct and set a limit."""
    library = library[:]
    library.meta.loc[library.meta.index[3], "protein"] = -999.0
    library.meta.loc[library.meta.index[:6], "fat"] = np.nan
    with tempfile.TemporaryDirectory() as directory:
        write_spectra(library, Path(directory, "library.csv"))
        source = vicinal.read_spectra(Path(directory, "library.csv"))
        calibration = vicinal.calibrate(source, ["protein", "fat", "material"], "pls")
    standards = convert_to_second_instrument(simulate_spectra(12, seed=3))
    standards.meta["protein"] += 5
    calibration = calibration.update(simulate_spectra(6, seed=2))
    calibration = calibration.with_transfer(convert_to_second_instrument(library[6:18]), window=5)
    return calibration.with_correction(standards).with_limits(GH=4.0)


def fit_cases(library):
    default = vicinal.calibrate(library, ["protein", "material"])
    maintained = fit_maintained(library)
    selection = make_pipeline(
        vicinal.IntervalPLS(3, cv=3),
        vicinal.Dissimilarity(projection="pca", n_components=6),
        preprocessing.SNV(),
        vicinal.LocalPLSRegressor(20, 3),
    )
    local = vicinal.calibrate(library, "protein", model=selection)
    return {
        "default": default,
        "default_compact": default.compact(),
        "transferred": maintained,
        "transferred_compact": maintained.compact(),
        "selection": local,
        "selection_compact": local.compact(),
        "converted": vicinal.load(FROZEN_DIRECTORY / "format1" / "auto.vicinal"),
    }


def collect_standalone_values(library):
    """Return every estimator and member with its result, and every splitter with its repr."""
    queries, _ = read_inputs("unchanged")
    estimators = [fit_default_estimator(class_, library) for class_ in list_public_estimators()]
    with open_archive(FROZEN_DIRECTORY / "format1" / "standalone.zip") as archive:
        nodes = Converter(archive).convert_node(archive.read_document()["splitters"])
        splitters = Decoder(archive).decode(nodes)
    splitters += [
        vicinal.scoring.HoldOut([1, 5]),
        vicinal.scoring.RandomFolds(3, 2),
        vicinal.scoring.SystematicSplit(0.2),
        vicinal.scoring.VenetianBlinds(3),
    ]
    # A fit selects only some types of member.
    members = {}
    for target_name in ("protein", "material"):
        candidates, training = list_candidate_members(library, target_name)
        members |= {type(member): member.fit(training) for member in candidates}
    query_views = ViewCache(queries.X.to_numpy())
    return {
        "members": [(member, member.predict(query_views)) for member in members.values()],
        "estimators": [(item, np.asarray(compute_result(item, queries))) for item in estimators],
        "splitters": [(splitter, repr(splitter)) for splitter in splitters],
    }


def main():
    warnings.simplefilter("ignore")
    DIRECTORY.mkdir(exist_ok=True)
    library = simulate_spectra(30, seed=0)
    for name, calibration in fit_cases(library).items():
        path = DIRECTORY / f"{name}.vicinal"
        if not path.exists():
            calibration.save(path)
            kind = "unchanged" if calibration.transfer is None else "second_instrument"
            table = calibration.predict(read_inputs(kind)[0])
            predictions = json.loads(table.to_json(orient="split", double_precision=12))
            results = json.dumps({"inputs": kind, "predict": predictions})
            path.with_suffix(".json").write_text(results + "\n")
    if not (DIRECTORY / "standalone.zip").exists():
        write_value(collect_standalone_values(library), DIRECTORY / "standalone.zip")


if __name__ == "__main__":
    main()

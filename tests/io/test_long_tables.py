"""Tables with a row for each wavelength of each spectrum."""

import numpy as np
import pandas as pd
import pytest

from vicinal.io import Spectra, read_spectra


@pytest.fixture
def long_table(clean_table):
    table = clean_table.melt(
        ["id", "protein", "farm"], var_name="wavelength", value_name="absorbance"
    )
    return table.astype({"wavelength": int})


@pytest.mark.parametrize("order", ["id", "wavelength"])
@pytest.mark.parametrize("first_column", ["id", "wavelength"])
def test_long_table_gives_the_wide_values(
    order, first_column, long_table, write_file, assert_clean
):
    table = long_table.sort_values(order, kind="stable", key=lambda column: column.factorize()[0])
    table = table[[first_column, *table.columns.drop(first_column)]]
    for result in (
        read_spectra(write_file(table)),
        Spectra.from_frame(table.reset_index(drop=True)),
    ):
        assert_clean(result)
        assert result.signal == "absorbance"


@pytest.mark.parametrize("id_name", ["sample", "bag"])
def test_numeric_ids_separate_the_spectra(id_name, long_table, write_file, assert_clean):
    table = long_table.drop(columns="farm").assign(id=long_table["id"].str[1:].astype(int))
    result = read_spectra(write_file(table.rename(columns={"id": id_name})), id_column=id_name)
    assert_clean(result, ids=map(str, range(1, 13)))


def test_spectra_without_ids_are_separated_by_their_other_columns(
    clean_table, long_table, write_file
):
    table = long_table.assign(x=long_table["id"].str[1:].astype(int) / 2)
    # In each wavelength, the rows come in another order.
    table = table.sample(frac=1, random_state=0).sort_values("wavelength", kind="stable")
    result = read_spectra(write_file(table[["x", "wavelength", "absorbance"]]))
    np.testing.assert_array_equal(
        result.X.iloc[result.meta["x"].argsort()], clean_table.iloc[:, 3:]
    )
    assert result.has_generated_ids


def test_repeated_scans_of_a_sample_are_replicates(clean_table, long_table, write_file):
    table = pd.concat(
        [
            long_table.assign(scan=1),
            long_table.assign(scan=2, absorbance=lambda t: t.absorbance + 1),
        ]
    )
    result = read_spectra(write_file(table.sample(frac=1, random_state=0)))
    replicates = result[result.X.index == "S1"]
    expected = clean_table.iloc[0, 3:].to_numpy(float) + replicates.meta[["scan"]].to_numpy() - 1
    np.testing.assert_allclose(replicates.X, expected, rtol=1e-14)
    assert len(replicates) == 2


def test_channel_columns_are_not_samples(long_table, write_file, assert_clean):
    assert_clean(read_spectra(write_file(long_table.assign(dark=np.arange(len(long_table))))))


def test_two_value_columns_require_the_variable_option(long_table, write_file, assert_clean):
    table = long_table.rename(columns={"absorbance": "first"}).assign(second=long_table.index)
    with pytest.raises(ValueError, match="--variable"):
        read_spectra(write_file(table))
    assert_clean(read_spectra(write_file(table), variable="first"))


def test_missing_row_error_names_the_sample(long_table, write_file):
    with pytest.raises(ValueError, match="'S3' at wavelength 982 is missing"):
        read_spectra(write_file(long_table.drop(index=14)))


def test_melted_column_names_give_the_axis(clean_table, write_file, assert_clean):
    table = clean_table.melt(["id", "protein", "farm"])
    assert_clean(read_spectra(write_file(table.assign(variable="X" + table["variable"]))))

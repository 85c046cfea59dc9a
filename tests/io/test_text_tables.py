"""Delimited text tables: dialects, headers, columns and errors."""

import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from shared_data import SHARED, needs_shared, spectra, table

from vicinal.io import iter_spectra, read_spectra

quick_settings = settings(
    max_examples=100, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


def format_csv(frame, **settings):
    return frame.to_csv(index=False, lineterminator="\n", **settings)


VARIANTS = {
    "semicolons": lambda frame: format_csv(frame, sep=";"),
    "decimal commas": lambda frame: format_csv(frame, sep=";", decimal=","),
    "tabs": lambda frame: format_csv(frame, sep="\t"),
    "tabs and decimal commas": lambda frame: format_csv(frame, sep="\t", decimal=","),
    "spaces": lambda frame: format_csv(frame, sep=" "),
    "spaces and decimal commas": lambda frame: format_csv(frame, sep=" ", decimal=","),
    "aligned": lambda frame: frame.to_string(index=False),
    "comma and space": lambda frame: format_csv(frame).replace(",", ", "),
    "quoted decimal commas": lambda frame: format_csv(frame, decimal=","),
    "all quoted": lambda frame: format_csv(frame, quoting=csv.QUOTE_ALL),
    "exponents": lambda frame: format_csv(frame, float_format="%.8E"),
    "crlf": lambda frame: format_csv(frame).replace("\n", "\r\n"),
    "cr": lambda frame: format_csv(frame).replace("\n", "\r"),
    "titles": lambda frame: "Wheat, 2024\nInstrument,XDS\nScans,32\n\n" + format_csv(frame),
    "padded titles": lambda frame: (
        "Wheat" + ";" * 32 + "\n" + format_csv(frame, sep=";", decimal=",")
    ),
    "a title with one quote": lambda frame: 'Wheat in a 5" dish\n' + format_csv(frame),
    "many titles": lambda frame: (
        "".join(f"# setting {n}: {n}\n" for n in range(60)) + format_csv(frame)
    ),
    "excel's hint": lambda frame: "sep=;\n" + format_csv(frame, sep=";"),
    "empty rows": lambda frame: format_csv(frame).replace("\n", "\n\n,,,\n"),
    "trailing separators": lambda frame: format_csv(frame).replace("\n", ",,\n"),
    "trailing separators below the header": lambda frame: (
        format_csv(frame).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "r's short header": lambda frame: format_csv(frame).removeprefix("id,"),
    "r's short header with spaces": lambda frame: format_csv(frame, sep=" ").removeprefix("id "),
    "unnamed id": lambda frame: format_csv(frame).removeprefix("id"),
    "row numbers first": lambda frame: frame.to_csv(),
    "repeated header": lambda frame: format_csv(frame[:5]) + format_csv(frame[5:]),
    "descending": lambda frame: format_csv(frame[[*frame.columns[:3], *frame.columns[:2:-1]]]),
    "sorted as text": lambda frame: format_csv(frame[sorted(frame.columns)]),
    "shuffled": lambda frame: format_csv(frame.sample(frac=1, axis=1, random_state=0)),
    "interleaved meta columns": lambda frame: format_csv(
        frame[["id", *frame.columns[3:9], "protein", *frame.columns[9:], "farm"]]
    ),
    "a line break in a cell": lambda frame: format_csv(frame.assign(remark='wet,\n"very"')),
    "transposed": lambda frame: frame.set_index("id").T.to_csv(),
    "transposed, under id": lambda frame: frame.T.to_csv(header=False, sep=";"),
    "transposed with decimal commas": lambda frame: frame.T.to_csv(header=False, sep=";").replace(
        ".", ","
    ),
    "column numbers above": lambda frame: (
        "id,,," + ",".join(map(str, range(1, 31))) + "\n" + format_csv(frame)
    ),
    "grouped wavelengths": lambda frame: format_csv(
        frame.rename(columns=lambda n: f"{int(n):,}" if n.isdigit() else n)
    ),
    "type row": lambda frame: format_csv(frame).replace(
        "\n", "\nstr,float,str" + ",float" * 30 + "\n", 1
    ),
    "unit row": lambda frame: format_csv(frame).replace("\n", "\n,%," + ",AU" * 30 + "\n", 1),
    "orange's three header rows": lambda frame: format_csv(frame).replace(
        "\n", "\ns,c,d" + ",c" * 30 + "\nmeta,class\n", 1
    ),
    "two header rows": lambda frame: format_csv(frame).replace("farm,", "farm\n,,,", 1),
    "footer": lambda frame: format_csv(frame) + "\nExported by the lab system\n",
    "padded footer": lambda frame: (
        format_csv(frame) + "Exported by the lab system" + "," * 32 + "\n"
    ),
    "comment among the rows": lambda frame: format_csv(frame).replace(
        "S7,", "# lamp changed, 10:30\nS7,"
    ),
    "dashes under the header": lambda frame: format_csv(frame).replace(
        "\n", "\n-" + ",-" * 32 + "\n", 1
    ),
    "nul padding": lambda frame: format_csv(frame) + "\0" * 7,
    "upper case": lambda frame: format_csv(frame.rename(columns=str.upper)),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_dialect_variant_gives_the_clean_values(variant, clean_table, write_file, assert_clean):
    path = write_file(VARIANTS[variant](clean_table))
    result = read_spectra(path)
    assert_clean(result)
    assert result.target("farm").tolist() == clean_table["farm"].tolist()
    blocks = list(iter_spectra(path, rows=5))
    assert [len(block) for block in blocks] == [5, 5, 2]
    pd.testing.assert_frame_equal(pd.concat([block.X for block in blocks]), result.X)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
@pytest.mark.parametrize("copies", [1, 100])
def test_encoding_is_detected_when_the_first_accent_is_late(
    encoding, copies, clean_table, write_file
):
    full = pd.concat([clean_table.assign(farm="plain")] * copies + [clean_table])
    result = read_spectra(write_file(format_csv(full).encode(encoding)))
    assert result.meta["farm"].tolist() == full["farm"].tolist()


def test_utf8_is_not_mistaken_for_windows_text(write_file):
    content = "id;farm;1100;1102\na;é;0.5;0.6" + ";" * 30 + "\nb;€;0.5;0.7" + ";" * 30 + "\n"
    assert read_spectra(write_file(content)).meta["farm"].tolist() == ["é", "€"]


def test_encoding_option_reads_other_alphabets(clean_table, write_file):
    path = write_file(format_csv(clean_table.assign(farm="Łódź")).encode("cp1250"))
    assert set(read_spectra(path, encoding="cp1250").meta["farm"]) == {"Łódź"}
    with pytest.raises(ValueError, match="cannot be decoded as utf-8"):
        read_spectra(path, encoding="utf-8")


@pytest.mark.parametrize("separator", [",", ";"])
def test_large_table_equals_pandas(separator, write_file):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 250)).round(5), columns=range(1000, 1500, 2))
    frame.insert(0, "id", [f"S{separator}{number}" for number in range(900)])
    dialect = {"sep": separator, "decimal": "." if separator == "," else ","}
    frame.iloc[700, 5] = np.nan
    path = write_file(format_csv(frame.assign(fat=1.5), **dialect))
    expected = pd.read_csv(path, index_col="id", **dialect).drop(columns="fat")
    result = read_spectra(path, invalid="keep")
    np.testing.assert_array_equal(result.X, expected)
    assert result.X.index.tolist() == expected.index.tolist()


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [
        ("{}.0", None),
        ("{},0", None),
        ("X{}", None),
        ("spc.{}", None),
        ("scan2_{}", None),
        ("{} nm", "nm"),
        ("nm_{}", "nm"),
        ("X{}.nm.", "nm"),
        ("{} cm-1", "cm-1"),
        ("scan_mir.{}_abs", None),
        ("{}nm_ref", "nm"),
        ("{}.000e+000", None),
    ],
)
@pytest.mark.parametrize("separator", [",", ";", " "])
def test_wavelength_label_formats_are_parsed(
    pattern, unit, separator, clean_table, write_file, assert_clean
):
    renamed_table = clean_table.rename(
        columns=lambda name: pattern.format(name) if name.isdigit() else name
    )
    result = read_spectra(write_file(format_csv(renamed_table, sep=separator)))
    assert_clean(result)
    assert result.axis_unit == unit


def test_micrometres_become_nanometres(clean_table, write_file, assert_clean):
    def rename_axis(unit):
        return clean_table.rename(columns=lambda n: f"{int(n) / 1000}{unit}" if n.isdigit() else n)

    assert_clean(read_spectra(write_file(rename_axis(" µm"))))
    assert_clean(read_spectra(write_file(rename_axis("")), axis_unit="um"))
    with pytest.raises(ValueError, match="--axis-unit"):
        read_spectra(write_file(rename_axis(" µm")), axis_unit="cm-1")


def test_lexicographically_sorted_labels_are_reordered(clean_table, write_file, assert_clean):
    renamed_table = clean_table.set_axis(
        [*clean_table.columns[:3], *(f"V{n}" for n in range(1, 31))], axis=1
    )
    path = write_file(renamed_table[sorted(renamed_table.columns)].assign(C1=1.0, C2=2.0, C3=3.0))
    assert_clean(read_spectra(path), axis=np.arange(1, 31))
    assert_clean(read_spectra(path, axis="980:1038"))


@pytest.mark.parametrize(
    "names",
    [
        ["C1", "C2", "C3"],
        ["Ca2"],
        ["2019"],
        ["2019", "2020", "2021"],
        [f"C{n}" for n in range(1, 25)],
        ["N2019", "N2020"],
        ["1", "2"],
    ],
)
@pytest.mark.parametrize("position", [3, 12, 33])
@pytest.mark.parametrize("shift", [0, 1010])
def test_numbered_meta_columns_are_not_wavelengths(
    names, position, shift, clean_table, write_file, assert_clean
):
    shifted = clean_table.rename(
        columns=lambda name: str(int(name) + shift) if name.isdigit() else name
    )
    for name in reversed(names):
        shifted.insert(position, name, 1.5, allow_duplicates=True)
    result = read_spectra(write_file(shifted))
    assert_clean(result, axis=np.arange(980, 1040, 2) + shift)
    assert (result.meta[names] == 1.5).all(axis=None)


def test_uneven_axis_keeps_all_columns(write_file):
    axis = [1445, 1680, 1722, 1734, 1759, 1778, 1818, 1940, 1982, 2100, 2139, 2180, 2310]
    frame = pd.DataFrame(np.random.default_rng(0).random((4, len(axis))), columns=axis)
    result = read_spectra(write_file(frame))
    assert result.X.columns.tolist() == axis
    assert result.X.index.tolist() == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    "ids",
    [
        [f"{n:05}" for n in range(12)],
        [str(n) for n in range(1001, 1013)],
        [str(n) for n in range(100, 1300, 100)],
        ["NA", "1e5", "1.10"] * 4,
    ],
)
def test_ids_remain_strings(ids, clean_table, write_file, assert_clean):
    assert_clean(read_spectra(write_file(clean_table.assign(id=ids))), ids=ids)


def test_id_column_is_detected_under_other_names(clean_table, write_file, assert_clean):
    assert_clean(read_spectra(write_file(clean_table.rename(columns={"id": "Sample No."}))))
    assert_clean(read_spectra(write_file(clean_table.rename(columns={"id": "bag"}))))
    assert_clean(read_spectra(write_file(clean_table), id_column="FARM"), ids=clean_table["farm"])
    assert_clean(read_spectra(write_file(clean_table.iloc[:, 1:])), ids=map(str, range(1, 13)))


@pytest.mark.parametrize("corner", ["Wavelength (nm)", "", "id"])
@pytest.mark.parametrize("ids", ["S{}", "{:05}", "wheat {}a"])
def test_transposed_table_is_detected(corner, ids, clean_table, write_file, assert_clean):
    ids = [ids.format(n) for n in range(1, 13)]
    transposed = clean_table.iloc[:, 3:].set_axis(ids).T.rename_axis(corner).to_csv()
    options = {"transpose": True} if (corner, ids[0]) == ("id", "00001") else {}
    assert_clean(read_spectra(write_file(transposed), **options), ids=ids, protein=False)


@pytest.mark.parametrize(
    "header_lines",
    ["", "wavelength,absorbance\n", "x,Intensity\n", "Sample,wheat\nDate,2024\nnm,abs\n"],
)
def test_directory_of_two_column_files_is_joined_to_references(
    header_lines, clean_table, write_file, assert_clean
):
    for _, row in clean_table.iterrows():
        path = write_file(header_lines + row[3:].to_csv(header=False), f"scans/{row['id']}.csv")
    references = write_file(clean_table[["id", "protein"]], "scans/lab.csv")
    assert_clean(read_spectra(path.parent, references=references))


def test_axes_that_differ_by_rounding_are_equal(write_file):
    axis = np.linspace(4000.123, 4100.456, 27)
    first, second, other = (
        write_file(pd.DataFrame([np.sin(np.arange(27))], columns=labels), f"{name}.csv")
        for name, labels in enumerate([axis.round(3), axis.round(1), axis + 2])
    )
    result = read_spectra([first, second])
    assert result.X.columns.tolist() == axis.round(3).tolist()
    assert result.X.index.tolist() == ["1", "2"]
    with pytest.raises(ValueError, match=r"2\.csv.*another wavelength axis"):
        read_spectra([first, other])


def test_files_in_two_units_are_refused(write_file):
    files = [
        write_file(f"id,10 {unit},20 {unit}\na,1,2\n", f"{unit}.csv") for unit in ("nm", "cm-1")
    ]
    with pytest.raises(ValueError, match=r"in cm-1, but .* in nm"):
        read_spectra(files)


@pytest.mark.parametrize(
    ("rename", "columns"),
    [("{}", "#4:#33"), ("{}.1", "#4:#33"), ("raw{}", "980:1038"), ("{} cm-1", "#4:#33")],
)
def test_two_spectral_blocks_require_the_columns_option(
    rename, columns, clean_table, write_file, assert_clean
):
    path = write_file(
        pd.concat([clean_table, 2 * clean_table.iloc[:, 3:].rename(columns=rename.format)], axis=1)
    )
    with pytest.raises(ValueError, match=r"two blocks.*--columns"):
        read_spectra(path)
    assert_clean(read_spectra(path, columns=columns))


def test_headerless_table_requires_an_axis(clean_table, write_file, assert_clean):
    path = write_file(format_csv(clean_table.drop(columns=["protein", "farm"]), header=False))
    with pytest.raises(ValueError, match=r"no header.*--axis"):
        read_spectra(path)
    assert_clean(read_spectra(path, axis="980:1038"), protein=False)
    assert_clean(read_spectra(path, header="none"), axis=np.arange(1, 31), protein=False)
    with pytest.raises(ValueError, match="30 points"):
        read_spectra(path, axis="980:1038:1")


def test_axis_option_does_not_include_reference_columns(clean_table, write_file, assert_clean):
    path = write_file(format_csv(clean_table, header=False))
    with pytest.raises(ValueError, match=r"31 columns.*--columns"):
        read_spectra(path, axis="980:1038")
    assert_clean(read_spectra(path, axis="980:1038", columns="#4:"), protein=False)


def test_range_excludes_missing_values_outside_it(clean_table, write_file):
    result = read_spectra(
        write_file(clean_table.assign(**{"980": np.nan, "2019": 1})), columns="990:1000"
    )
    np.testing.assert_array_equal(result.X, clean_table.loc[:, "990":"1000"])
    assert result.meta.columns.tolist() == ["protein", "farm", "2019"]


def test_distant_ranges_with_different_steps_are_ambiguous(clean_table, write_file):
    second = clean_table.iloc[:, 3:].set_axis(range(4000, 4240, 8), axis=1)
    path = write_file(pd.concat([clean_table, second], axis=1))
    with pytest.raises(ValueError, match="two blocks"):
        read_spectra(path)
    assert read_spectra(path, columns="980:4232").X.shape == (12, 60)


@pytest.mark.parametrize("scale", [1, 40_000])
def test_first_spectrum_is_not_read_as_the_header(scale, clean_table, write_file):
    with pytest.raises(ValueError, match="no header"):
        read_spectra(write_file(format_csv(clean_table.iloc[:, 3:] * scale, header=False)))


@pytest.mark.parametrize(
    "columns", ["mass:", "mass,rings,nR06", ["mass", "rings", "nR06"], "#3:#5"]
)
def test_named_predictors_require_the_columns_option(columns, write_file):
    path = write_file("id,y,mass,rings,nR06\na,1.5,7,2,0\nb,2.5,8,3,1\n")
    with pytest.raises(ValueError, match="--columns"):
        read_spectra(path)
    result = read_spectra(path, columns=columns)
    assert result.X.to_dict("list") == {"mass": [7, 8], "rings": [2, 3], "nR06": [0, 1]}
    assert result.meta.columns.tolist() == ["y"]


def test_descriptors_with_a_common_suffix_are_not_wavelengths(write_file):
    names = [f"RDF{number}{weight}" for weight in "umvep" for number in range(100, 160, 5)]
    path = write_file(pd.DataFrame(np.ones((3, len(names))), columns=names))
    with pytest.raises(ValueError, match="No wavelengths were found"):
        read_spectra(path)


@pytest.mark.parametrize(
    ("cell", "expected_text"),
    [("", "missing"), ("NA", "missing"), ("0.5x", "'0.5x'"), ("inf", "'inf'")],
)
def test_invalid_value_error_names_sample_and_wavelength(
    cell, expected_text, clean_table, write_file
):
    clean_table["990"] = clean_table["990"].astype(object)
    clean_table.loc[6, "990"] = cell
    with pytest.raises(ValueError, match=f"sample 'S7' at wavelength 990 is {expected_text}"):
        read_spectra(write_file(clean_table))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace(".", ","), "commas are also the decimal mark"),
        (lambda text: text.replace("S7,", "S7,x,"), "Line 8 .* 34 cells"),
        (lambda text: text[:-30], "Line 13 .* cut short"),
        (lambda text: text.replace("S7,", ","), "number 7 has no id"),
        (lambda text: text.replace("S7,", '"S7,'), "Line 8 opens a quotation"),
        (lambda text: text.replace("S7", "S\0"), "not text"),
        (lambda text: text.replace(",982,", ",980,"), "'980' is there twice"),
        (lambda text: text.replace(",1038\n", ",\n"), "no name"),
        (lambda text: text.replace(",990,", ",990?,"), "name '990"),
        (lambda text: "id,1100,1102\na,1,2\nb,2,2\nMean,1.5,2\n", "'Mean' sums up"),
        (lambda text: "id,1100,1102\na,1,2\nb,2,2\nc,3,2\nSD,1,0\n", "'SD' sums up"),
        (lambda text: text.replace(",980,", ",98O,"), "name '98O'"),
        (lambda text: text.replace(",1038\n", ",l038\n"), "name 'l038'"),
        (lambda text: "id,1100,1102\na,1,2\nb,2,2\nTotal,1103,1106\n", "'Total' sums up"),
        (lambda text: "<html><table><tr><td>1</td></tr></table></html>", "HTML or XML"),
        (lambda text: text.splitlines()[0], "no rows"),
        (lambda text: "", "empty"),
        (lambda text: "1," * 300_000, "limit of 200,000"),
    ],
)
def test_malformed_table_error_names_the_cause(change, message, clean_table, write_file):
    with pytest.raises(ValueError, match=message):
        read_spectra(write_file(change(format_csv(clean_table))))


def test_ambiguous_comma_requires_the_decimal_option(write_file):
    path = write_file("id\t1100\t1102\na\t1,234\t2,345\n")
    with pytest.raises(ValueError, match="--decimal"):
        read_spectra(path)
    assert read_spectra(path, decimal=",").X.iloc[0].tolist() == [1.234, 2.345]
    assert read_spectra(path, decimal=".").X.iloc[0].tolist() == [1234, 2345]


def test_point_among_decimal_commas_is_ambiguous(write_file):
    content = "id;energy;1100;1102\na;{};0,5;0,6\nb;950;0,5;0,7\n"
    assert read_spectra(write_file(content.format("1.234,5"))).target("energy").iloc[0] == 1234.5
    with pytest.raises(ValueError, match=r"'energy'.*'1\.234'.*--decimal"):
        read_spectra(write_file(content.format("1.234")))


@quick_settings
@given(st.data())
def test_truncated_table_is_refused_or_gives_complete_rows(clean_table, write_file, data):
    full = format_csv(clean_table).encode()
    try:
        result = read_spectra(write_file(full[: data.draw(st.integers(0, len(full) - 1))]))
    except ValueError:
        return
    expected = clean_table.iloc[: len(result), 3:].to_numpy()
    np.testing.assert_array_equal(result.X.iloc[:, :-1], expected[:, :-1])
    assert result.X.iloc[-1, -1] == expected[-1, -1] or "line ending" in " ".join(result.notes)


@quick_settings
@given(
    st.lists(
        st.sampled_from(
            [*'\n\n\n,,,;\t ".-', "id", "1100", "1102", "0,5", "1", "a", "nm", "1e999"]
        ),
        max_size=40,
    )
)
def test_arbitrary_text_gives_finite_spectra_or_a_value_error(write_file, pieces):
    path = write_file("".join(pieces))
    try:
        outcome = np.isfinite(read_spectra(path).X).all(axis=None)
    except ValueError as error:
        outcome = str(error).startswith(str(path)) and str(error).endswith(".")
    assert outcome


def test_streaming_memory_does_not_grow_with_the_row_count(clean_table, write_file):
    def measure_peak_memory(copies):
        path = write_file(pd.concat([clean_table] * copies))
        tracemalloc.start()
        assert sum(map(len, iter_spectra(path, rows=600))) == 12 * copies
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert measure_peak_memory(800) < 1.3 * measure_peak_memory(200)


@needs_shared
@pytest.mark.parametrize(
    "name", ["nirsoil", "forages", "cassava", "tecator", "cereal", "octane", "simdata"]
)
def test_public_data_needs_no_option(name):
    result = read_spectra(SHARED / "data" / f"{name}.csv")
    np.testing.assert_array_equal(result.X, spectra(name))
    for column in table(name).columns.difference(spectra(name).columns):
        np.testing.assert_array_equal(result.target(column), table(name)[column])

import numpy as np
import pytest
from instrument_files import AXIS, VALUES, build_jcamp, link_jcamp

from vicinal.exceptions import FileFormatError

PAIRS = "XYPOINTS=(XY..XY)"
CONSTANT_TABLE = "1100 64 64 64 64 64 64 64 64"


def format_pairs(template):
    return "\n".join(template.format(x, 64 * y) for x, y in zip(AXIS, VALUES, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(build_jcamp("1100+10+12+14+16+16-3+0+25"), id="PAC"),
        pytest.param(build_jcamp("1100 1.0E1 1.2e+01 14,16\n1108 16 -3 0 25"), id="AFFN"),
        pytest.param(build_jcamp("1100,10,12,14,16,16,-3,0,25"), id="commas as separators"),
        pytest.param(build_jcamp("1100A0A2A4A6T\n1110c@B5"), id="SQZ DUP"),
        pytest.param(build_jcamp("1100A0KU\n1106A6%j9LK5\n1114B5"), id="DIF DUP"),
        pytest.param(build_jcamp("1100A0KU\n1106A6%j9LK5\n1114@"), id="closing line"),
        pytest.param(build_jcamp(format_pairs("{:g},{:g};"), form=PAIRS), id="pairs"),
        pytest.param(
            build_jcamp(format_pairs("{:.1f}; {:.2f}").replace(".", ","), form=PAIRS),
            id="pairs with decimal commas",
        ),
        pytest.param(build_jcamp("1100,0 10,0 12 14 16 16 -3,0 0 25"), id="decimal commas"),
        pytest.param(build_jcamp(point_count=""), id="no NPOINTS"),
        pytest.param(build_jcamp(records="##FIRSTY=9\n"), id="wrong FIRSTY"),
        pytest.param(build_jcamp(records="##XFACTOR=1 nm\n##REMARK\n"), id="malformed records"),
        pytest.param(b"##JCAMP-DX=4.24\n" + build_jcamp(), id="record before TITLE"),
        pytest.param(build_jcamp() + b"\n##END=\n\x1a", id="text after END"),
        pytest.param(build_jcamp().replace(b"\n", b"\r"), id="CR"),
        pytest.param(b"\xef\xbb\xbf" + build_jcamp(), id="BOM"),
    ],
)
def test_variant_gives_same_spectrum(content, read_content):
    spectra = read_content(content, "a.dx")
    assert spectra.X.to_dict("index") == {"a": dict(zip(AXIS, VALUES, strict=True))}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_jcamp(point_count=9), "8 points, but ##NPOINTS is 9"),
        (build_jcamp("1100A0KU\n1106A7%j9LK5"), "check value"),
        (build_jcamp("1100A0KU\n1106A6%j9LK5\n1114B6"), "check value"),
        (build_jcamp("1100 10 12 14 16\n1100 16 -3 0 25"), "should start at 1108"),
        (build_jcamp("1100A0Ks99999999999"), "more points"),
        (build_jcamp("1100A0Ks99999999999", point_count=""), "more points"),
        (build_jcamp("1100 10 12 ! 16 16 -3 0 25"), "'!'"),
        (build_jcamp("1100 10 12 ? 16 16 -3 0 25"), "1104 is missing"),
        (build_jcamp(form="PEAK TABLE=(XY..XY)"), "peak tables"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_inconsistent_table_raises(content, message, read_content):
    with pytest.raises(ValueError, match=message):
        read_content(content, "a.jdx")


def test_repeated_wavelengths_are_averaged(read_content):
    content = build_jcamp("1100,64\n1102,64\n1102,192", form=PAIRS, point_count=3)
    spectra = read_content(content, "a.jdx")
    assert spectra.X.iloc[0].to_dict() == {1100: 1, 1102: 2}
    assert "1102" in spectra.notes[0]


def test_concentrations_become_reference_values(read_content):
    first = "(NCU)\n(Protein, 12.5, %)\n(1,2-dichloroethane, 3E-1, g/L)\n(<Fat (dry)>, 4,25, %)"
    second = "(NCU)\n(Protein, ?, %) (Ash,2)\n(Fat (dry), <0.1, %)"
    blocks = [
        build_jcamp(title=title, records=f"##CONCENTRATIONS={text}\n")
        for title, text in (("S1", first), ("S2", second))
    ]
    spectra = read_content(link_jcamp(*blocks), "a.jdx")
    assert spectra.X.index.tolist() == ["S1", "S2"]
    np.testing.assert_array_equal(
        spectra.meta[["Protein", "1,2-dichloroethane", "Fat (dry)", "Ash"]],
        [[12.5, 0.3, 4.25, np.nan], [np.nan, np.nan, np.nan, 2]],
    )
    assert "<0.1" in spectra.notes[0]


@pytest.mark.parametrize("title", ["DARK SPECTRUM", "Reference", "white_reference", "RAW DATA"])
def test_auxiliary_channel_is_not_a_sample(title, read_content):
    content = link_jcamp(
        build_jcamp(CONSTANT_TABLE, title=title), build_jcamp(title="PROCESSED SPECTRUM")
    )
    spectra = read_content(content, "a.jdx")
    np.testing.assert_array_equal(spectra.X, [VALUES])
    assert title in spectra.notes[0]
    assert (read_content(content, "a.jdx", variable=title).X == 1).all(axis=None)


def test_signal_selects_auxiliary_channel(read_content):
    content = link_jcamp(build_jcamp(), build_jcamp(CONSTANT_TABLE, title="Dark"))
    assert (read_content(content, "a.jdx", signal="dark").X == 1).all(axis=None)


def test_sample_whose_title_resembles_channel_is_kept(read_content):
    titles = ["Dark chocolate", "White rice", "Reference 2", "Sample"]
    content = link_jcamp(*(build_jcamp(title=title) for title in titles))
    assert read_content(content, "a.jdx").X.index.tolist() == titles


def test_blocks_on_different_axes_need_a_choice(read_content):
    other = build_jcamp("900,64\n902,64", form=PAIRS, point_count=2, title="b")
    content = link_jcamp(build_jcamp(), other)
    with pytest.raises(FileFormatError, match=r"different axes.*--variable 1.*2 = 'b'"):
        read_content(content, "a.jdx")
    assert read_content(content, "a.jdx", variable="1").X.shape == (1, 8)
    assert read_content(content, "a.jdx", variable="b").X.shape == (1, 2)
    with pytest.raises(ValueError, match="is '3', but"):
        read_content(content, "a.jdx", variable="3")


def test_title_is_decoded_with_given_encoding(read_content):
    content = build_jcamp(title="Пшеница").decode().encode("cp1251")
    assert read_content(content, "a.jdx", encoding="cp1251").meta["title"].tolist() == ["Пшеница"]

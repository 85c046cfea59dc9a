import pytest
from sklearn.preprocessing import StandardScaler

from vicinal.exceptions import InvalidParameterError
from vicinal.preprocessing import MSC, Resample, describe_steps, parse_steps


@pytest.mark.parametrize(
    "recipe",
    [
        "none",
        "snv,savgol:21:3:2",
        "snv:1,detrend",
        "msc,emsc:4",
        "savgol:7:2:1:trim:axis",
        "gap:11:5:2:nearest:spacing=0.5",
        "cut:-50-1800:2000.5-2400",
        "resample:2400-1100:0.1",
        "bin,bin:5",
        "absorbance,absorbance:percent:floor=1e-05",
        "baseline,baseline:arpls:smoothness=1e12,baseline:polynomial:degree=3",
        "splice:1000:1830.5:gain:window=5",
    ],
)
def test_recipe_round_trips(recipe):
    assert describe_steps(parse_steps(recipe)) == recipe


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" SNV + SG2 ", "snv,savgol:21:3:2"),
        ("snv d1", "snv,savgol:11:2:1"),
        ("d2:15", "savgol:15:3:2"),
        ("sg", "savgol:11:2:0"),
        ("Savitzky-Golay(9, 3, 1), snv()", "savgol:9:3:1,snv"),
        ("savgol:9,3,1", "savgol:9:3:1"),
        ("cut: 1800 - 1100, 2000-2200nm", "cut:1100-1800:2000-2200"),
        ("log(1/R) + snv", "absorbance,snv"),
        ("baseline:asls:smoothness=1e+5", "baseline:smoothness=100000"),
        ("splice(1800, 1000)", "splice:1000:1800"),
        ("raw", "none"),
        ("", "none"),
    ],
)
def test_alternative_spellings_are_accepted(text, expected):
    assert describe_steps(parse_steps(text)) == expected


def test_positional_arguments_set_parameters():
    savgol, resample = parse_steps("savgol:9:3:1,resample:1100-1105:2")
    assert (savgol.window, savgol.degree, savgol.deriv) == (9, 3, 1)
    assert resample.axis.tolist() == [1100, 1102, 1104]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("snv,svn", "'svn' is unknown.*snv.*msc.*savgol"),
        ("savgol:wide", "savgol:WINDOW:DEGREE:DERIV"),
        ("savgol:9:2:1:1", "savgol:WINDOW:DEGREE:DERIV"),
        ("savgol:10", "'savgol:10', window=10"),
        ("snv:trim", "must be written snv"),
        ("cut", "cut:LOW-HIGH"),
        ("splice", "splice:JOIN"),
        ("baseline:spline", "asls"),
        ("absorbance:floor=0", "floor=0.0"),
        ("resample:1100-1200:0", "resample:FIRST-LAST:STEP"),
        ("resample:1100-1200:1e-9", "resample:FIRST-LAST:STEP"),
    ],
)
def test_invalid_recipe_raises(recipe, message):
    with pytest.raises(InvalidParameterError, match=message):
        parse_steps(recipe)


def test_step_without_text_form_is_described_by_class_name():
    steps = [StandardScaler(), MSC([1, 2]), Resample([1, 2, 9])]
    assert describe_steps(steps) == "StandardScaler,MSC,Resample"

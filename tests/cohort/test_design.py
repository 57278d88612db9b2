"""The variables and formulas of a group test, and the checks of their values."""

import numpy as np
import pandas as pd
import pytest

from heatwire import InputError, pairwise_edd, permanova
from heatwire.cohort._design import build_covariates, build_design
from heatwire.cohort._options import ModelOptions

VALUES, NOISE = np.random.default_rng(0).normal(size=(2, 24))
AGE = 40 + 10 * NOISE
DISTANCES = abs(VALUES[:, None] - VALUES)
GROUPS = np.arange(24) % 2
SITE_CODES = np.arange(24) // 8 + 1
SITE = np.array(["north", "east", "west"])[SITE_CODES - 1]
NAMES = [f"s{index}" for index in range(24)]
TABLE = pd.DataFrame(
    {
        "group": np.array(["control", "patient"])[GROUPS],
        "time": np.arange(24) // 2 % 2,
        "age": AGE,
        "site": SITE_CODES,
    }
)


def compute_f(groups=GROUPS, **options):
    return permanova(DISTANCES, groups, **options, permutations=99).statistic


def compute_formula_f(formula, term="group", data=TABLE, **options):
    return compute_f(None, formula=formula, term=term, data=data, **options)


def make_distance_frame(names):
    return pd.DataFrame(DISTANCES, names, names)


def replace_first_cells(column, *cells):
    return [*cells, *column[len(cells) :]]


def test_covariates_give_same_statistic_in_every_container():
    distances = make_distance_frame(NAMES)
    frame = pd.DataFrame({"age": AGE, "site": SITE}, NAMES)
    expected = permanova(distances, GROUPS, covariates=frame).statistic
    for options in (
        {"covariates": frame[::-1]},
        {"covariates": frame.to_dict()},
        {"covariates": frame.to_numpy()},
        {"covariates": frame.to_numpy().tolist()},
        {"covariates": frame.assign(age=1e12 * (AGE + 1e3), site=pd.Categorical(SITE_CODES))},
        {"covariates": {"age": [str(age).replace(".", ",") for age in AGE], "site": SITE}},
        {"covariates": np.column_stack([AGE, SITE == "east", SITE == "west"])},
        {"covariates": frame["age"], "blocks": SITE},
        {"covariates": ["age", "site"], "data": frame[::-1]},
        {"covariates": "age", "blocks": "site", "data": frame},
    ):
        assert permanova(distances, GROUPS, **options).statistic == pytest.approx(expected)


def test_model_options_treat_empty_values_as_defaults():
    assert compute_f(covariates=[], categorical=None, missing_codes=None) == compute_f()


def test_groups_series_index_is_ignored_unless_names_contain_it():
    filtered = pd.Series(GROUPS, range(0, 48, 2))
    assert permanova(make_distance_frame(NAMES), filtered).statistic == compute_f()
    for names in ([f"s{index}" for index in filtered.index[::-1]], list(range(1, 25))):
        with pytest.raises(InputError, match="Use the same ids"):
            permanova(make_distance_frame(names), filtered)


def test_groups_series_is_matched_by_position_for_unnamed_graphs():
    groups = TABLE.sort_values("age")["group"]
    graphs = np.exp(VALUES)[:, None, None] * (1 - np.eye(2))
    for distances in (DISTANCES, pd.DataFrame(DISTANCES), pairwise_edd(graphs)):
        expected = permanova(distances, groups.to_numpy()).statistic
        assert permanova(distances, groups).statistic == expected


def test_groups_series_is_matched_to_names_that_look_generated():
    names = [f"graph {index}" for index in range(24)]
    graphs = dict(zip(names, np.exp(VALUES)[:, None, None] * (1 - np.eye(2)), strict=True))
    with pytest.raises(InputError, match="Use the same ids"):
        permanova(pairwise_edd(graphs), pd.Series(GROUPS, NAMES))


@pytest.mark.parametrize("index", [NAMES, range(24)])
def test_permanova_rejects_series_in_different_orders_for_unnamed_graphs(index):
    frame = TABLE.set_axis(index)
    with pytest.raises(InputError, match="in different orders"):
        compute_f(frame["group"], covariates=frame[["age"]][::-1])


@pytest.mark.parametrize("blank", ["na", "N/a", "NAN", "NULL", "#NULL!", "?", "Missing", " "])
def test_groups_never_include_a_missing_value(blank):
    with pytest.raises(InputError, match="no value for 0, 1 in"):
        compute_f([blank] * 2 + ["null", "-"] * 11)


@pytest.mark.parametrize(
    ("formula", "term", "options"),
    [
        ("group", None, {}),
        ("group + age + C(site)", "group", {"covariates": AGE, "blocks": SITE}),
        ("~ group * age", "group", {"covariates": AGE}),
        ("group + I(site)", "group", {"covariates": {"x": SITE_CODES}, "continuous": "x"}),
        ("group + bs(age)", "group", {"covariates": AGE[:, None] ** [1, 2, 3]}),
        ("group + C(site)", "site", {"groups": SITE, "covariates": GROUPS}),
        ("group * age", "age", {"groups": None, "predictor": AGE, "covariates": GROUPS}),
        (
            "group * time",
            "time : group",
            {"groups": GROUPS * TABLE["time"], "covariates": TABLE[["group", "time"]]},
        ),
    ],
)
def test_formula_tests_a_type_two_term(formula, term, options):
    assert compute_formula_f(formula, term) == pytest.approx(compute_f(**options))


@pytest.mark.parametrize("name", ["age (years)", "1 / 0", "a`b", "C", "class", "2"])
def test_formula_never_evaluates_column_names(name):
    data = TABLE.rename(columns={"age": name})
    expected = pytest.approx(compute_f(covariates=AGE))
    assert compute_f("group", covariates=[name], data=data) == expected
    assert compute_formula_f("group", data=data) == pytest.approx(compute_f())


def test_formula_takes_quoted_names():
    data = TABLE.rename(columns={"age": "age (years)", "site": "scan site"})
    actual = compute_formula_f("group + bs(`age (years)`, df=4) + C(`scan site`)", data=data)
    assert actual == pytest.approx(compute_formula_f("group + bs(age, df=4) + C(site)"))


@pytest.mark.parametrize(
    ("formula", "term", "message"),
    [
        ("group + age", None, "`term=` is missing.*: group, age"),
        ("group + age", "group:age", "must name one term"),
        ("group * age", "group + age", "must name one term"),
        ("group + agee", "group", "'agee', which the table does not have"),
        ("group + bs(agee)", "group", "agee.*The table has the columns group, time"),
        ("group + spline(age)", "group", "spline"),
        ("group +* age", "group", "syntax error"),
        ("group + C(site", "group", "syntax error"),
        ("group + I(age +)", "group", "syntax error"),
        ("group + (1 | site)", "group", "`subjects=`"),
        ("age ~ group", "group", "only the right-hand side"),
        ("0 + group", "group", "no intercept"),
        ("1", None, "no term to test"),
        ("group + log(time)", "group", r"log\(time\) .* not finite"),
        ("group + I(group == 'patient')", "group", "rank deficient"),
        ("group + site", "group", 'categorical="site"'),
        (["group"], "group", "takes text"),
    ],
)
def test_formula_errors_name_their_cause(formula, term, message):
    with pytest.raises(InputError, match=message):
        compute_formula_f(formula, term)


def test_formula_rejects_an_interaction_with_an_empty_cell():
    data = TABLE.assign(site=np.where((GROUPS == 1) & (SITE_CODES == 3), 1, SITE_CODES))
    with pytest.raises(InputError, match="rank deficient"):
        compute_formula_f("group * C(site)", "group:site", data)


def test_build_design_describes_an_interaction():
    options = ModelOptions(
        formula="group * time + age", term="group:time", data=TABLE, baseline="patient"
    )
    actual = build_design(NAMES, options)
    assert str(actual) == "group:time given group, time, age"
    assert actual.levels == ("patient, 0", "patient, 1", "control, 0", "control, 1")
    assert actual.groups[:3] == ("control, 0", "patient, 0", "control, 1")
    np.testing.assert_allclose(build_covariates(NAMES, options).columns, AGE[:, None])


def test_build_design_describes_blocks_and_covariates():
    options = ModelOptions(groups="group", covariates="time", blocks="site", data=TABLE)
    actual = build_design(NAMES, options)
    assert str(actual) == "group given time, within site"
    assert actual.variable_descriptions == ("site (1, 2, 3)", "time (one slope, from 0 to 1)")
    assert build_covariates(NAMES, options).columns.shape == (24, 3)


@pytest.mark.parametrize("code", [-999, "-9999.0", 999, 9999, -99, -9, -1, 888, 99, -99.9])
@pytest.mark.parametrize(
    "model",
    [
        {"groups": "group", "covariates": "age"},
        {"predictor": "age"},
        {"formula": "group + bs(age)", "term": "group"},
    ],
)
def test_missing_codes_are_rejected_until_they_are_declared(code, model):
    data = {"group": GROUPS, "age": replace_first_cells(AGE, code, code)}
    with pytest.raises(InputError, match=r"of 0, 1 in .*age.*`missing_codes="):
        permanova(DISTANCES, **model, data=data)
    with pytest.raises(InputError, match=r"no value for 0, 1 .*`drop_incomplete=True`"):
        permanova(DISTANCES, **model, data=data, missing_codes=float(code))
    with pytest.warns(UserWarning, match="left out: .*age: 0, 1$"):
        actual = permanova(
            DISTANCES, **model, data=data, missing_codes=str(code), drop_incomplete=True
        )
    expected = permanova(DISTANCES[2:, 2:], **model, data=TABLE[2:])
    assert actual.statistic == pytest.approx(expected.statistic)
    assert actual.p_value == pytest.approx(expected.p_value)
    assert permanova(DISTANCES, **model, data=data, continuous="age").cluster_count == 24


@pytest.mark.parametrize(
    "column",
    [
        replace_first_cells(AGE + 60, 99, 88),
        replace_first_cells(AGE, 77),
        replace_first_cells(10 * NOISE, -9, -1),
        [-1, -1, 1, 1] * 6,
        np.round(AGE),
        ["1.5T", "1.5T", "3T"] * 8,
        ["A+", "A-", "none"] * 8,
        ["1_2", "12_1", "1_21"] * 8,
    ],
)
def test_covariates_with_ordinary_values_pass_validation(column):
    assert compute_f(covariates={"x": column}) > 0


@pytest.mark.parametrize("codes", [SITE_CODES, SITE_CODES * 10, SITE_CODES + 100.0])
def test_covariates_with_repeated_integers_require_declared_type(codes):
    covariates = {"site": codes}
    with pytest.raises(InputError, match='`categorical="site"` or `continuous="site"`'):
        compute_f(covariates=covariates)
    as_categories = compute_f(covariates=covariates, categorical="site")
    assert as_categories == pytest.approx(compute_f(blocks=SITE))
    as_slope = compute_f(covariates=covariates, continuous=["site"])
    assert as_slope == pytest.approx(compute_f(covariates=SITE_CODES + 0.5))


def test_covariates_stay_continuous_over_repeated_scans():
    subjects = np.arange(24) // 3
    assert compute_f(covariates=20 + 3 * subjects, subjects=subjects) > 0


@pytest.mark.parametrize(
    ("first", "second"),
    [("M", "m"), ("North", "NORTH"), ("1", "1.0"), ("01", "1"), ("left hand", "left_hand")],
)
@pytest.mark.parametrize("option", ["groups", "blocks", "subjects"])
def test_permanova_rejects_label_with_two_spellings(first, second, option):
    with pytest.raises(InputError, match=f"'{first}' and '{second}' in `{option}=`"):
        compute_f(**{option: [first, second, "other"] * 8})


@pytest.mark.parametrize("column", [["020Y", "025Y", "040Y"] * 8, ["1", "2", "other"] * 8])
def test_categorical_accepts_labels_that_look_like_numbers(column):
    with pytest.raises(InputError, match='`categorical="x"`'):
        compute_f(covariates={"x": column})
    expected = pytest.approx(compute_f(blocks=np.arange(24) % 3))
    assert compute_f(covariates={"x": column}, categorical="x") == expected
    assert compute_formula_f("group + C(x)", data=TABLE.assign(x=column)) == expected


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (".", ",")])
def test_decimal_resolves_ambiguous_separator(separator, decimal):
    volumes = np.round(25 * AGE)
    texts = [f"{volume:,.0f}".replace(",", separator) for volume in volumes]
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        compute_f(covariates={"volume": texts})
    expected = pytest.approx(compute_f(covariates=volumes))
    assert compute_f(covariates={"volume": texts}, decimal=decimal) == expected
    unambiguous_texts = replace_first_cells(texts, f"{texts[0]}{decimal}0")
    assert compute_f(covariates={"volume": unambiguous_texts}) == expected


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (5, {"groups": [0, 0, 0, 1, 1]}, "too few subjects .* least is 0.0625$"),
        (8, {"groups": GROUPS[:8], "subjects": np.arange(8) // 2}, "least is 0.125"),
        (24, {"groups": np.arange(24) == 3}, "single subject.*: True$"),
        (24, {"groups": GROUPS, "permutations": 10}, "too few `permutations=`"),
        (24, {"groups": GROUPS, "covariates": {"a": AGE, "b": 12 * AGE}}, "already holds: b$"),
        (24, {"groups": GROUPS, "covariates": {"sex": ["F"] * 24}}, "constant"),
        (24, {"groups": GROUPS, "covariates": {"field": [0.1] * 24}}, "constant"),
    ],
)
def test_permanova_notes_limitations_of_design(size, options, message):
    with pytest.warns(UserWarning, match=message) as warnings:
        actual = permanova(DISTANCES[:size, :size], **options)
    assert actual.notes == (str(warnings[0].message),)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": {"age": [*AGE[:23], np.nan]}}, "no value for 23 in the covariate age"),
        ({"covariates": {"age": [*AGE[:23], "-"]}}, "no value for 23 in the covariate age"),
        ({"covariates": {"age": [*AGE[:23], np.inf]}}, "only finite numbers"),
        ({"covariates": {"age": [*AGE[:23], "90+"]}}, r"but also 90\+"),
        ({"covariates": {"age": ["1.5", "2,5"] * 12}}, "not the same throughout"),
        ({"covariates": {"sex": ["M", "F", "m"] * 8}}, "'M' and 'm'"),
        ({"covariates": {"age": AGE, "drug": 3 * GROUPS}}, "drug repeats the groups"),
        ({"covariates": {"a": AGE, "b": AGE + GROUPS}}, "b repeats the groups"),
        ({"groups": SITE, "covariates": {"x": SITE == "east"}}, "wholly or in part"),
        ({"covariates": {"id": NAMES}}, "With id, the model has more columns"),
        ({"covariates": AGE[:5]}, "5 values"),
        ({"covariates": "age"}, "takes a frame"),
        ({"covariates": [np.nan] * 24, "drop_incomplete": True}, "none is left"),
        ({"blocks": GROUPS}, "blocks repeats the groups"),
        ({"groups": [-999, *GROUPS[1:]]}, "-999 of 0 in `groups=` looks like a code"),
        ({"predictor": AGE}, "either `groups=` or `predictor=`"),
        ({"groups": None, "predictor": SITE}, "For words, use `groups=`"),
        ({"groups": None, "predictor": [1] * 24}, "numbers that vary"),
        ({"formula": "group"}, "excludes `groups=`"),
        ({"groups": None, "formula": "group"}, "a table in `data=`"),
        ({"term": "group"}, "there is no `formula=`"),
        ({"data": "table.csv"}, "not a str"),
        ({"categorical": "site"}, "not a variable"),
        ({"data": TABLE, "categorical": "site", "continuous": "site"}, "both name 'site'"),
    ],
)
def test_build_design_rejects_bad_variables(options, message):
    with pytest.raises(InputError, match=message):
        compute_f(**options)

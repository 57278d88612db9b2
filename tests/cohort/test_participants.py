"""The table of participants, and the matching of its rows to graphs."""

from itertools import product

import pandas as pd
import pytest

from heatwire.cohort._participant_table import find_heading, load_table
from heatwire.cohort._participants import find_participants, match_participants
from heatwire.errors import InputError


def match_names(table, *names, **options):
    has_generated_names = all(name.endswith("]") for name in names)
    return match_participants(
        names, load_table(table), has_generated_names=has_generated_names, **options
    )


def find_subjects(*names, **options):
    return find_participants(names, **options).subjects


@pytest.mark.parametrize(
    ("ids", "names"),
    [
        (["sub-1", "sub-10"], ["sub-1_ses-1_dti", "sub-10_ses-1_dti"]),
        (["2", "1"], ["sub-2_ses-1", "sub-1_ses-2"]),
        (["sub-01", "sub-02"], ["01_counts", "02_counts"]),
        (["100206", "100307"], ["100206_new_atlas.nii", "100307_new_atlas.nii"]),
        (["ctrl-1", "1"], ["ctrl-1_sc", "1_sc"]),
        (["a.csv", "b.graphml.gz"], ["a", "b"]),
        (["sub-1", "sub-2"], ["sub-1/connectome", "sub-2/connectome"]),
        (["sub-1_ses-1", "sub-1_ses-2"], ["sub-1_ses-1_dwi", "sub-1_ses-2_dwi"]),
        (["José", "Jos"], ["José_sc", "Jos_sc"]),
        (["812", "9004"], ["sub-000812_conn", "sub-009004_conn"]),
        (["sub-007", "sub-012"], ["sub-7_dwi", "sub-12_dwi"]),
        (["7", "12"], ["scan_007", "scan_012"]),
        (["1", "2"], ["T1_001", "T1_002"]),
        (["sub-K", "sub-K+1", "sub-K+2"], ["sub-K_dwi", "sub-K+1_dwi", "sub-K+2_dwi"]),
        (["sub-4", "sub-2"], ["sub-4[0]", "sub-2[0]"]),
    ],
)
def test_match_participants_finds_ids_as_whole_words(ids, names):
    assert match_names({"id": ids[::-1]}, *names).columns["id"] == ids


@pytest.mark.parametrize(
    ("ids", "names", "message"),
    [
        (["sub-1"], ["sub-1", "sub-10"], "No row .* matches sub-10"),
        (["1"], ["sub-1_ses-1", "sub-2_ses-1"], "No row .* matches sub-2_ses-1"),
        (["sub-1", "sub-2", "sub-3"], ["sub-1", "sub-2"], "1 row .*: sub-3.*subset"),
        (["1", "113"], ["KKI_113_1"], "several ids .*: 113, 1"),
        (["a", "b", "c"], ["all[0]", "all[1]"], "in order, but it has 3 rows"),
        (["sub-K"], ["sub-K_dwi", "sub-K+1_dwi"], r"No row .* matches sub-K\+1"),
        (["1", "2"], ["R1_1", "R1_2", "R2_1", "R2_2"], "In R1_2, 2 and 1 are both ids"),
        (
            ["1", "2", "3"],
            ["ann_1", "ann_2", "bo_1", "bo_2", "cy_1", "cy_2"],
            "count visits",
        ),
        (["1", "2", "3"], ["R71_1", "R71_2", "R72_1", "R72_2", "R73_1", "R73_2"], "count visits"),
        (["1", "2", "3"], ["R1_1", "R1_2"], "both ids"),
        (["7", "8"], ["sub-7", "sub-007", "sub-8"], "Both|No row"),
        ([], ["a"], "has none"),
    ],
)
def test_match_participants_rejects_unmatched_and_ambiguous_rows(ids, names, message):
    with pytest.raises(InputError, match=message):
        match_names({"id": ids}, *names)


@pytest.mark.parametrize(
    "template",
    ["{id}_visit{visit}", "{id}_T{visit}", "{id}_run-0{visit}", "{id}_202{visit}0{id}17"],
)
def test_match_participants_accepts_numeric_ids_that_cover_the_table(template):
    names = [template.format(id=subject, visit=visit) for subject in (1, 2, 3) for visit in (1, 2)]
    assert match_names({"id": [3, 1, 2]}, *names).subjects == list("112233")


def test_match_participants_rejects_visit_numbers_as_ids_of_a_subset():
    names = [f"R{subject:02}_{visit}" for subject in (1, 2) for visit in (1, 2, 3)]
    with pytest.raises(InputError, match="both ids"):
        match_names({"id": [1, 2, 3]}, *names, subset=True)


def test_find_heading_ignores_case():
    assert find_heading({"ID": ["a"], "Age": ["3"]}, "age", "predictor") == "Age"


def test_match_participants_ignores_dates_in_a_subset():
    names = ("41_20200301", "41_20210302", "42_20200301", "42_20220909")
    actual = match_names({"id": [41, 42, 43]}, *names, subset=True)
    assert actual.subjects == ["41", "41", "42", "42"]


def test_match_participants_notes_the_rows_of_each_stack():
    (note,) = match_names({"code": list("abcde")}, "x[0]", "x[1]", "y[0]", "y[1]", "y[2]").notes
    assert note.endswith("by code, x is a to b, y is c to e")


def test_match_participants_names_unused_rows_of_a_subset():
    actual = match_names({"id": list("abcdefghijkl")}, "c", "a", subset=True)
    assert actual.columns["id"] == ["c", "a"]
    assert actual.notes[0].endswith(": b, d, e, f, g, h, i, j, k, l")


def test_match_participants_takes_the_id_from_subject_pattern():
    names = tuple(f"R{subject:02}_{visit}" for subject in (1, 2, 3) for visit in (1, 2))
    with pytest.raises(InputError, match="subject_pattern"):
        match_names({"id": [1, 2, 3]}, *names, subset=True)
    actual = match_names({"id": [1, 2, 3]}, *names, subject_pattern=r"R(\d+)")
    assert actual.columns["id"] == list("112233")


def test_match_participants_notes_the_choice_among_numbers():
    actual = match_names({"id": [40, 50]}, "X_40_1", "X_40_2", "X_50_1", "X_50_2")
    assert actual.notes == ("the names hold several numbers; the id of X_40_1 is 40",)


def test_match_participants_allows_plus_and_padding_in_sessions():
    table = {"id": ["sub-1"] * 3, "session_id": ["ses-off", "ses-off+dbs", "2"], "x": list("abc")}
    actual = match_names(table, "sub-1_ses-02", "sub-1_ses-off+dbs", "sub-1_ses-off")
    assert actual.columns["x"] == list("cba")


def test_find_participants_allows_plus_in_subject():
    assert find_subjects("sub-K+1_dwi", "sub-K_dwi") == ["sub-K+1", "sub-K"]


def test_match_participants_orders_a_stack_whose_ids_resemble_indices():
    assert match_names({"id": [1, 0]}, "all[0]", "all[1]").columns["id"] == ["1", "0"]


def test_match_participants_requires_agreeing_rows_or_sessions():
    table = {"participant_id": ["sub-1", "sub-1"], "sex": ["F", "F"], "drug": ["on", "off"]}
    names = ("sub-1_ses-b", "sub-1_ses-a")
    assert match_names(table, *names).columns["sex"] == ["F", "F"]
    with pytest.raises(InputError, match="differ in drug: off, on"):
        match_names(table, *names).columns["drug"]
    table["session_id"] = ["ses-a", "b"]
    assert match_names(table, *names).columns["drug"] == ["off", "on"]
    with pytest.raises(InputError, match="session of sub-1_ses-c"):
        match_names(table, *names, "sub-1_ses-c")


@pytest.mark.parametrize(
    "text",
    [
        "participant_id\tgroup\nsub-01\tleft TLE\nsub-02\tNone\n",
        "\ufeffgroup;Participant_ID\r\nNone ;sub-02\r\nleft TLE; sub-01\r\n;\r\n",
        ',"participant_id","group"\n0,"sub-01","left TLE"\n1,"sub-02","None"\n',
        "Study 4\n\nID,group,age\n01,left TLE,30\n02,None,\n",
    ],
)
def test_load_table_reads_common_exports(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    actual = match_names(tmp_path / "table.csv", "sub-01_dwi", "sub-02_dwi")
    assert actual.columns["group"] == ["left TLE", "None"]


def test_load_table_takes_ids_from_a_column_or_the_index():
    frame = pd.DataFrame({"group": ["x", "y"], "code": ["b", "a"]})
    assert match_names(frame, "a", "b", id_column="code").columns["group"] == ["y", "x"]
    assert match_names(frame.set_index("code"), "a", "b").columns["group"] == ["y", "x"]


def test_find_heading_lists_columns_for_unknown_name():
    frame = pd.DataFrame({"group": ["x", "y"], "code": ["b", "a"]})
    with pytest.raises(InputError, match=r"no column 'sex'.*one of group, code"):
        find_heading(load_table(frame), "sex", "groups")


def test_find_participants_reads_subjects_from_names():
    assert find_subjects("sub-1_ses-1", "x/sub-10_a", "hub-1") == ["sub-1", "sub-10", "hub-1"]
    assert find_subjects("a#1", "a#2", "b", "b") == ["a", "a", "b#1", "b#2"]
    assert find_subjects("KKI_113_1", "KKI_127_2", subject_pattern=r"KKI_(\d+)") == ["113", "127"]
    assert find_subjects("KKI_113_1", subject_pattern=r"\d{3}") == ["113"]


def test_find_participants_rejects_unmatched_or_invalid_pattern():
    with pytest.raises(InputError, match="finds nothing in b"):
        find_subjects("a", "b", subject_pattern="a")
    with pytest.raises(InputError, match="no regular expression"):
        find_subjects("a", subject_pattern="(")


@pytest.mark.parametrize("heading", ["session_id", "Session_ID", "visit"])
@pytest.mark.parametrize("template", ["{id}_{session}", "{session}/{id}", "{id}_ses-{session}_dwi"])
def test_match_participants_finds_the_session_in_any_name(heading, template):
    sessions = ["pre", "post", "post", "pre"]
    table = {"id": ["P1", "P1", "P2", "P2"], heading: sessions, "score": [5, 6, 7, 8]}
    scans = product(["P2", "P1"], ["pre", "post"])
    names = [template.format(id=subject, session=session) for subject, session in scans]
    assert match_names(table, *names).columns["score"] == ["8", "7", "5", "6"]


def test_match_participants_rejects_a_session_without_a_row():
    table = {"id": ["P1", "P2"], "session_id": ["pre", "pre"]}
    with pytest.raises(InputError, match="session of P2_post"):
        match_names(table, "P1_pre", "P2_pre", "P2_post")


def test_graph_columns_ignore_blank_cells_beside_a_value():
    table = {"id": ["P1", "P1", "P2", "P2"], "group": ["0", "", "n/a", "1"], "age": [""] * 4}
    actual = match_names(table, "P1_a", "P2_a").columns
    assert actual["group"] == ["0", "1"]
    assert actual["age"] == ["", ""]


@pytest.mark.parametrize("ids", [["ann", "bo", "cy"], ["sub-03", "sub-01", "sub-02"]])
def test_match_participants_names_the_id_column_beside_row_numbers(ids):
    table = {"No": [1, 2, 3], "code": ids}
    with pytest.raises(InputError, match='`id_column="code"`'):
        match_names(table, *sorted(ids))
    assert match_names(table, *sorted(ids), id_column="code").columns["code"] == sorted(ids)


def test_match_participants_accepts_row_numbers_that_agree_with_the_ids():
    table = {"No": [1, 2], "code": ["sub-01", "sub-02"]}
    assert match_names(table, "sub-02", "sub-01").columns["code"] == ["sub-02", "sub-01"]


SELECTION_TABLE = {"id": list("abcd"), "site": ["X", "y", "Z", ""], "age": [17, 18, "n/a", 40.5]}


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["site=x,Y"], "ab"),
        (["Site == Z"], "c"),
        (["site!=X"], "bcd"),
        (["age>=18"], "bd"),
        (["age>17", "age<40.5"], "b"),
        (["age<=17.0"], "a"),
    ],
)
def test_match_participants_selects_rows_and_names_the_rest(conditions, expected):
    actual = match_names(SELECTION_TABLE, *"abcd", select=conditions)
    assert actual.names == tuple(expected)
    assert actual.notes[0].endswith(", ".join(sorted(set("abcd") - set(expected))))
    # A row that is not selected needs no graph.
    assert match_names(SELECTION_TABLE, *expected, select=conditions).notes == ()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("site", "a column, an operator and a value"),
        ("place=X", "no column 'place'"),
        ("site!=W", "no value W"),
        ("site>3", "'X' is not one"),
        ("age>50", "No row"),
    ],
)
def test_match_participants_rejects_invalid_conditions(condition, message):
    with pytest.raises(InputError, match=message):
        match_names(SELECTION_TABLE, *"abcd", select=[condition])


def test_match_participants_selects_by_numbers_with_decimal_commas():
    table = {"id": ["a", "b"], "volume": ["1.020,5", "950,5"]}
    with pytest.raises(InputError, match="decimal="):
        match_names(table, "a", "b", select=["volume>1000"])
    assert match_names(table, "a", "b", select=["volume>1000"], decimal=",").names == ("a",)


ROWS = ["s1\tleft TLE\t20", "s2\tcontrol\t21", "s3\tleft TLE\t22", "s4\tcontrol\t23"]
NUMBERED_ROWS = [f"{number}\t{row}" for number, row in enumerate(ROWS, 1)]


@pytest.mark.parametrize(
    "lines",
    [
        ["participant_id\tgroup\tage", *NUMBERED_ROWS],
        ["group\tage", *ROWS],
        ["\tgroup\tage", *ROWS],
        ["#SampleID\tgroup\tage", *ROWS],
        ["# id group age", *ROWS],
        ["# our first study", "id\tgroup\tage", *ROWS],
        ["Study 4\tdraft", "id\tgroup\tage", *ROWS],
        ["id\tgroup\t2020", *ROWS],
        ["id\tgroup\tage", "s1\tleft TLE", *ROWS[1:]],
    ],
)
def test_load_table_finds_the_header(tmp_path, lines):
    (tmp_path / "p.tsv").write_text("\n".join(lines))
    actual = match_names(tmp_path / "p.tsv", "s2", "s1", "s3", "s4")
    assert actual.columns["group"] == ["control", "left TLE", "left TLE", "control"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["participant_id\tgroup", *ROWS], "Line 1 has 2 cells, but the rows have 3"),
        (["id\tgroup", *(row[1:] for row in ROWS)], "Line 1 has 2 cells, but the rows have 3"),
        (["id\tgroup\tage", "s0\tcontrol 19", *ROWS], "Line 2 has 2 cells, but the header has 3"),
        (["id\tgroup\tage", "s0\t19", *ROWS], "Line 2 has 2 cells, but the header has 3"),
        (ROWS, "no header"),
        (["1 0", "0 1", "1 0"], "no header"),
    ],
)
def test_load_table_rejects_a_malformed_header_or_row(tmp_path, lines, message):
    (tmp_path / "p.tsv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=message):
        load_table(tmp_path / "p.tsv")


def test_load_table_reads_the_named_worksheet(tmp_path):
    path = tmp_path / "p.xlsx"
    with pd.ExcelWriter(path) as workbook:
        for name, values in {"2019": [1, 2], "2020": [3, 4], "groups": ["a", "b"]}.items():
            frame = pd.DataFrame({"id": ["s1", "s2"], "x": values})
            frame.to_excel(workbook, sheet_name=name, index=False)
    with pytest.raises(InputError, match=r"2019, 2020.*`worksheet=`"):
        load_table(path)
    with pytest.raises(InputError, match="one of 2019, 2020, groups"):
        load_table(path, worksheet="2021")
    assert load_table(path, worksheet="2020")["x"] == ["3", "4"]
    assert load_table(path, worksheet="groups")["x"] == ["a", "b"]

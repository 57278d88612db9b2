"""Error messages: each names the cause, and its remedy works."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.spatial.distance import squareform

import heatwire
from heatwire._utils.memory import check_memory
from heatwire.errors import InputError, MissingExtraError, import_extra
from inputs.samples import NAMES, make_edge_rows, make_weights, write_matrix, write_text


def make_long_table(column, values):
    rows = [
        [value, source, target, float(weight)]
        for seed, value in enumerate(values)
        for source, target, weight in make_edge_rows(make_weights(seed=seed), NAMES)
    ]
    return pd.DataFrame(rows, columns=[column, "source", "target", "weight"])


@pytest.mark.parametrize(
    ("column", "values"), [("subject", ["s0", "s1", "s2"]), ("Participant ID", [101, 102])]
)
def test_readers_name_subject_column_of_long_table(tmp_path, column, values):
    table = make_long_table(column, values)
    table.to_csv(tmp_path / "long.csv", index=False)
    for read, source in [(heatwire.read_cohort, tmp_path / "long.csv"), (heatwire.as_graph, table)]:
        with pytest.raises(InputError, match=f"column '{column}'") as error:
            read(source)
        assert "repeated=" not in str(error.value)

    for value, rows in table.groupby(column):
        rows.to_csv(tmp_path / f"part-{value}.csv", index=False)
    actual = heatwire.read_cohort(tmp_path / "part-*.csv", labels=NAMES)
    np.testing.assert_array_equal(actual, [make_weights(seed=seed) for seed in range(len(values))])


def test_read_graph_offers_sum_over_other_group_column(tmp_path):
    make_long_table("synapse", ["chemical", "gap"]).to_csv(tmp_path / "long.csv", index=False)
    with pytest.raises(InputError, match=r"column 'synapse'.*repeated=\"sum\""):
        heatwire.read_graph(tmp_path / "long.csv")
    actual = heatwire.read_graph(tmp_path / "long.csv", repeated="sum", labels=NAMES)
    assert "repeated edges summed over the column 'synapse'" in actual.notes
    np.testing.assert_allclose(actual.weights, make_weights(seed=0) + make_weights(seed=1))


@pytest.mark.parametrize("subjects", [["a", "b", "c"], [7, 8, 9], list(range(20)), None])
def test_read_cohort_names_table_with_row_for_each_subject(tmp_path, subjects):
    subject_count = 3 if subjects is None else len(subjects)
    expected = [make_weights(seed=seed) for seed in range(subject_count)]
    rows = np.array([squareform(matrix) for matrix in expected])
    table = pd.DataFrame(rows, index=subjects).add_prefix("pair").rename_axis("subject")
    table.to_csv(tmp_path / "wide.csv", index=bool(subjects), header=bool(subjects))
    with pytest.raises(InputError, match="a row for each subject"):
        heatwire.read_cohort(tmp_path / "wide.csv")
    np.save(tmp_path / "stack.npy", [squareform(row) for row in rows])
    np.testing.assert_array_equal(heatwire.read_cohort(tmp_path / "stack.npy"), expected)


@pytest.mark.parametrize(
    ("graph_name", "other_name"),
    [("s{}.network.csv", "s{}.measures.txt"), ("sc_{}.csv", "volumes_{}.csv")],
)
@pytest.mark.parametrize("other_count", [1, 3])
def test_read_cohort_suggests_pattern(tmp_path, graph_name, other_name, other_count):
    for index in range(3):
        write_matrix(tmp_path / graph_name.format(index), make_weights())
    for index in range(other_count):
        write_text(tmp_path / other_name.format(index), "0.5,1.5,2,7\n2.5,1,4,8\n")
    with pytest.raises(InputError, match="give that pattern") as error:
        heatwire.read_cohort(tmp_path)
    pattern = re.search("files like '(.*?)'", str(error.value))[1]
    assert len(heatwire.read_cohort(pattern)) == 3


@pytest.mark.parametrize("read", [heatwire.read_graph, heatwire.read_recording])
def test_readers_name_micromed_format(tmp_path, read):
    path = tmp_path / "night.TRC"
    path.write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="Micromed recording; export it as EDF"):
        read(path)


@pytest.mark.parametrize("suffix", [".xdf", ".pt", ".rda"])
def test_read_graph_names_unsupported_format(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"\x80\x03\0")
    with pytest.raises(InputError, match=f"does not read {suffix}"):
        heatwire.read_graph(path)


@pytest.mark.parametrize("name", ["None", "NULL", "N/A"])
def test_read_graph_locates_node_named_like_missing_value(tmp_path, name):
    text = f"source,target,weight\na,b,1\nb,{name},2\n{name},c,3\n"
    with pytest.raises(InputError, match=f"on line 3 .* '{name}' .* give it another name"):
        heatwire.read_graph(write_text(tmp_path / "edges.csv", text))
    actual = heatwire.read_graph(write_text(tmp_path / "edges.csv", text.replace(name, f"{name}_")))
    assert actual.labels == ("a", "b", f"{name}_", "c")


@pytest.mark.parametrize(("largest_weight", "density"), [(1, 0.1), (3, 0.3)])
def test_as_graph_suggests_attainable_density_for_tied_weights(largest_weight, density):
    upper = np.triu(np.random.default_rng(0).integers(0, largest_weight + 1, (40, 40)), 1)
    with pytest.raises(InputError, match="edges tie at the weight") as error:
        heatwire.as_graph(upper, density=density)
    suggestions = re.findall(r"`density=(.*?)`", str(error.value))[1:]
    assert suggestions
    for suggestion in map(float, suggestions):
        actual = squareform(heatwire.as_graph(upper, density=suggestion).weights)
        assert np.mean(actual != 0) == pytest.approx(suggestion, abs=1e-4)


@pytest.mark.parametrize(
    ("module", "extra", "requirement"),
    [
        ("mne", "mne", "mne"),
        ("nilearn.surface", "nilearn", "nilearn"),
        ("sklearn", "sklearn", "scikit-learn"),
        ("distributed", "dask", '"dask[distributed]"'),
    ],
)
def test_import_extra_names_package_to_install(monkeypatch, module, extra, requirement):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError) as error:
        import_extra(module, extra)
    assert str(error.value).endswith(f"pip install {requirement}")


def test_check_memory_counts_compressible_memory_on_macos(monkeypatch):
    memory = SimpleNamespace(total=16e9, available=2e9, wired=3e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(sys, "platform", "darwin")
    check_memory(8e9, "A cohort")
    with pytest.raises(InputError, match=r"13\.0 GB is available"):
        check_memory(14e9, "A cohort")

"""Reading connectomes and writing tables."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from harness import compare_calls
from heatwire import read_cohort, read_graph
from heatwire.io._output import OutputWriter


def iter_matrix_rows(directory, rng):
    upper = np.triu(rng.lognormal(size=(1000, 1000)), 1)
    names = [f"region {k}" for k in range(1000)]
    frame = pd.DataFrame(upper + upper.T, names, names)
    number_formats = {"19 digits": "%.18e", "4 decimals": "%.4f", "whole numbers": "%d"}
    for description, number_format in number_formats.items():
        csv_path = directory / "plain.csv"
        np.savetxt(csv_path, 30 * frame.to_numpy(), fmt=number_format, delimiter=",")
        yield compare_calls(
            f"Read a 1,000-node CSV, {description}",
            "numpy.loadtxt",
            lambda path=csv_path: np.loadtxt(path, delimiter=","),
            lambda path=csv_path: read_graph(path),
            "heatwire also checks and cleans",
        )
    if find_spec("openpyxl"):
        workbook_path = directory / "book.xlsx"
        frame.iloc[:200, :200].to_excel(workbook_path)
        yield compare_calls(
            "Read a 200-node workbook",
            "pandas.read_excel",
            lambda: pd.read_excel(workbook_path, index_col=0),
            lambda: read_graph(workbook_path),
        )
    matrix = frame.to_numpy().copy(order="C")
    matrix_columns = {"": names, **dict(zip(names, matrix.T, strict=True))}
    yield compare_calls(
        "Write a labeled 1,000 x 1,000 matrix",
        "DataFrame.to_csv",
        lambda: frame.to_csv(directory / "out.csv"),
        lambda: OutputWriter("bench").save({directory / "a.csv": matrix_columns}),
    )
    columns = {end: rng.choice(names, 100_000).tolist() for end in ("source", "target")}
    columns |= {name: rng.lognormal(size=100_000) for name in "abcde"}
    edges = pd.DataFrame(columns)
    yield compare_calls(
        "Write a table of 100,000 edges",
        "DataFrame.to_csv",
        lambda: edges.to_csv(directory / "out.tsv", sep="\t", index=False),
        lambda: OutputWriter("bench").save({directory / "a.tsv": columns}),
    )


def iter_cohort_rows(data_directory):
    import networkx as nx

    graphml = sorted(data_directory.glob("kki2009/*"))
    edge_lists = sorted(data_directory.glob("mice/*.edgelist"))[:8]
    yield compare_calls(
        "Read the 42 kki2009 GraphML files",
        "networkx.read_graphml",
        lambda: [nx.read_graphml(path) for path in graphml],
        lambda: read_cohort(graphml),
    )
    yield compare_calls(
        "Read 8 mouse edge lists",
        "networkx.read_weighted_edgelist",
        lambda: [nx.read_weighted_edgelist(path) for path in edge_lists],
        lambda: read_cohort(edge_lists),
    )


def iter_rows():
    with tempfile.TemporaryDirectory() as directory:
        yield from iter_matrix_rows(Path(directory), np.random.default_rng(0))
    data_directory = os.environ.get("HEATWIRE_DATA")
    if data_directory and find_spec("networkx"):
        yield from iter_cohort_rows(Path(data_directory))

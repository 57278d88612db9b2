"""`heatwire compare`: the distances within a cohort, and the study of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import heatwire
from heatwire.cli._help import SectionedCommand
from heatwire.cli._options import (
    DIRECTORY,
    TABLE_FILE,
    OptionDecorator,
    add_cleaning_options,
    collect_graph_notes,
    laplacian_option,
    list_input_files,
    make_time_option,
    parse_comma_lists,
)
from heatwire.cli._output import (
    CommandOutput,
    add_output_options,
    get_resume_directory,
    show_progress_bar,
    space_option,
)
from heatwire.errors import InputError
from heatwire.io._discovery import is_pattern
from heatwire.io._paths import is_same_path

if TYPE_CHECKING:
    from heatwire.plot._brain import Space

COUNT = click.IntRange(min=1)


def _make_list_option(flag: str, metavar: str, help_text: str) -> OptionDecorator:
    """Return the decorator of a repeatable flag whose values are separated by commas."""
    return click.option(
        flag, metavar=metavar, multiple=True, callback=parse_comma_lists, help=help_text
    )


@click.command("compare", cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@click.option(
    "-o", "--output", required=True, type=DIRECTORY, help="Write the tables to this directory."
)
@click.option(
    "--participants",
    type=TABLE_FILE,
    help="Read groups and covariates from this table, whose ids appear in the file names.",
)
@click.option(
    "--groups", metavar="COLUMN", help="Test for a difference between the groups in this column."
)
@click.option(
    "--group-by-file",
    is_flag=True,
    help="Treat each FILE as a group. With a single FILE, each stack in --weight A,B is a group.",
)
@click.option(
    "--paired/--no-paired",
    default=None,
    help="With --group-by-file, state whether equal names in different groups are the same"
    " subject.",
)
@click.option("--predictor", metavar="COLUMN", help="Test this numeric column instead of groups.")
@_make_list_option("--covariates", "COLUMNS", "Adjust for these columns, such as age,sex.")
@click.option(
    "--blocks",
    metavar="COLUMN",
    help="Give each category of this column, such as site, its own mean.",
)
@click.option(
    "--formula", metavar="MODEL", help='State the whole model, such as "group * time + C(site)".'
)
@click.option("--term", metavar="TERM", help="Test this term of the formula, such as group:time.")
@_make_list_option("--categorical", "COLUMNS", "Treat these numeric columns as categories.")
@_make_list_option(
    "--continuous", "COLUMNS", "Treat these columns as numbers, with every value as written."
)
@_make_list_option(
    "--missing-codes", "VALUES", "Read these values as missing, such as -999,unknown."
)
@click.option(
    "--drop-incomplete", is_flag=True, help="Exclude graphs with a missing value in the model."
)
@click.option(
    "--select",
    metavar="CONDITION",
    multiple=True,
    help='Use only the rows that satisfy a condition, such as "site=A,B" or "age>=18". '
    "Repeat it for more conditions.",
)
@click.option(
    "--controls",
    metavar="GROUP|FILES",
    help="Score every other graph against this control group. Without groups, give the "
    "controls as a directory, a stack or a pattern in double quotes.",
)
@click.option("--multiscale/--no-multiscale", default=True, help="Test each scale, node and edge.")
@click.option(
    "--subjects",
    metavar="COLUMN",
    help="Take each scan's subject from this column instead of the id.",
)
@click.option(
    "--subject-pattern",
    metavar="REGEX",
    help="Find the subject in each file name with this regular expression.",
)
@click.option(
    "--id-column",
    metavar="COLUMN",
    help="Take the ids from this column, instead of participant_id or the first column.",
)
@click.option("--subset", is_flag=True, help="Allow rows of the table that have no file.")
@click.option(
    "--worksheet", metavar="NAME", help="Read this worksheet of a --participants workbook."
)
@click.option(
    "--networks",
    metavar="COLUMN",
    help="Summarize the edges by the networks in this column of --labels.",
)
@click.option(
    "--reference",
    type=TABLE_FILE,
    help="Also measure each graph's distance from this reference graph.",
)
@click.option(
    "--metric",
    type=click.Choice(["gdd", "edd"]),
    default="gdd",
    help="Use the graph diffusion distance or the edge difference distance.",
)
@laplacian_option
@make_time_option(allow_slow=False)
@click.option(
    "--dimensions", type=COUNT, metavar="N", default=2, help="Embed the graphs in N dimensions."
)
@click.option(
    "--permutations", type=COUNT, metavar="N", default=999, help="Draw N bootstrap resamples."
)
@click.option("--seed", type=int, metavar="N", default=0, help="Seed the resamples.")
@click.option("--scheduler", metavar="ADDRESS", help="Compute the distances on this Dask cluster.")
@click.option(
    "--workers", type=COUNT, metavar="N", help="Compute the distances on N local Dask workers."
)
@click.option(
    "--threads",
    type=COUNT,
    metavar="N",
    help="Use N threads for each tile of the distance matrix.  [default: all; 1 on Dask]",
)
@click.option(
    "--tile-size", type=COUNT, metavar="N", help="Put at most N graphs on each side of a tile."
)
@click.option(
    "--checkpoint",
    type=DIRECTORY,
    help="Keep finished tiles in this directory, so that later runs reuse them.",
)
@space_option
@add_output_options
@add_cleaning_options
def command(
    *,
    files: Sequence[Path],
    output: Path,
    group_by_file: bool,
    paired: bool | None,
    reference: Path | None,
    scheduler: str | None,
    workers: int | None,
    checkpoint: Path | None,
    space: "Space",
    command_output: CommandOutput,
    cleaning: dict[str, Any],
    **study_flags: Any,
) -> None:
    """Test whether and where groups differ, compare all graphs, and identify retests.

    Each FILE is a graph, a stack of graphs, a directory or a pattern in double quotes. An
    interrupted run resumes when you repeat the command.

    \b
    Examples:
      heatwire compare scans -o results --normalize sum --report results/report.html
      heatwire compare scans -o results --participants p.tsv --groups dx --covariates age,sex
      heatwire compare scans -o results --participants p.tsv --formula "dx * time" --term dx:time
      heatwire compare controls patients -o results --group-by-file
      heatwire compare patient.csv -o results --controls controls
      heatwire compare scans -o results --subject-pattern "scan_(\\d+)"
    """
    from heatwire.cli._compare_inputs import read_groups, read_with_controls
    from heatwire.cohort._executors import open_dask_client
    from heatwire.cohort._study import compare_cohort
    from heatwire.io import read_cohort, read_graph

    # Each of these flags is the parameter of `compare_cohort` with the same name.
    options = {name: value for name, value in study_flags.items() if value is not None}
    participants = options.get("participants")
    _check_grouping_flags(options, group_by_file=group_by_file, paired=paired)
    has_groups = group_by_file or "groups" in options or "formula" in options
    control_files = [] if has_groups else _parse_control_files(options.get("controls"))
    _reject_output_among_inputs(output, [*files, *control_files])
    files = _remove_table(files, participants)

    table_names = _list_table_names(options, has_groups=has_groups, has_reference=bool(reference))
    other_inputs = filter(None, (participants, reference))
    inputs = list_input_files([*files, *control_files, *other_inputs], cleaning)
    command_output.check_paths(inputs, [output / f"{name}.tsv" for name in table_names], output)

    reading_options = {**cleaning, "skip": participants}
    if group_by_file:
        has_subjects = "participants" in options or "subject_pattern" in options
        graphs, options["groups"], subjects = read_groups(
            files, reading_options, paired=paired, has_subjects=has_subjects
        )
        options.setdefault("subjects", subjects)
    elif control_files:
        graphs, options["controls"] = read_with_controls(files, control_files, reading_options)
    else:
        graphs = read_cohort(files, **reading_options)
    reference_graph = read_graph(reference, **cleaning) if reference else None

    with open_dask_client(scheduler, workers) as client, show_progress_bar("Comparing") as progress:
        study = compare_cohort(
            graphs,
            **options,
            decimal=cleaning.get("decimal"),
            encoding=cleaning.get("encoding"),
            reference=reference_graph,
            executor=client,
            checkpoint=checkpoint or get_resume_directory(output) / "tiles",
            progress=progress,
        )
    all_graphs = [*graphs, reference_graph] if reference_graph else graphs
    command_output.save(
        {output / name: table for name, table in study.tables().items()},
        text=study.summary(),
        sections=lambda: [heatwire.report.cohort_section(study, space=space, cleaning=cleaning)],
        notes=[*collect_graph_notes(all_graphs), *study.notes],
    )


def _check_grouping_flags(
    options: Mapping[str, object], *, group_by_file: bool, paired: bool | None
) -> None:
    if group_by_file and "groups" in options:
        raise InputError("Give `groups=` or `group_by_file=True`, but not both.")
    has_subjects = "subjects" in options or "subject_pattern" in options
    if paired is not None and (not group_by_file or has_subjects):
        raise InputError(
            "`paired=True` and `paired=False` need `group_by_file=True`, and replace `subjects=` "
            "and `subject_pattern=`."
        )


def _remove_table(files: Sequence[Path], table: Path | None) -> list[Path]:
    """Remove the participants table, which a shell pattern for the graphs may also match."""
    return [file for file in files if not (table and is_same_path(file, table))]


def _parse_control_files(controls: str | None) -> list[Path]:
    """Return the path or glob pattern that --controls gives when there are no groups."""
    if not controls:
        return []
    if not (Path(controls).exists() or is_pattern(Path(controls))):
        raise InputError(f"There is no file {controls}. If it is a group, add `groups=`.")
    return [Path(controls)]


def _reject_output_among_inputs(output: Path, inputs: Sequence[Path]) -> None:
    if any(path.is_dir() and is_same_path(path, output) for path in inputs):
        raise InputError(f"The output {output} is also the input. Choose another directory for it.")


def _list_table_names(
    options: Mapping[str, object], *, has_groups: bool, has_reference: bool
) -> list[str]:
    """List the tables that the flags allow, so that their paths can be checked before the work."""
    names = ["distances", "embedding", "identification"]
    has_test = has_groups or "predictor" in options
    if has_test:
        names.append("group_test")
    if has_test and options["multiscale"]:
        names += ["scales", "nodes", "edges", "networks"]
        names += ["pair_scales", "pair_nodes", "pair_edges"]
    if "controls" in options:
        names += ["deviations", "deviations_by_node"]
    if has_reference:
        names.append("reference")
    return names

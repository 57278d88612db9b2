"""The sections into which `--help` groups the options of each command."""

import click

# Each section is a title and the long flags of its options, without their dashes.
CLEANING_FLAGS = "repeated missing symmetrize negative density transform normalize"
FILE_FLAGS = "labels label-column coordinates weight layout decimal encoding"
REPORT_FLAGS = "report figures figure-format dpi"
GRAPH_SECTIONS = {"Reading files": FILE_FLAGS, "Cleaning the weights, in order": CLEANING_FLAGS}

SECTIONS_BY_COMMAND = {
    "demo": {"Output": "output overwrite"},
    "edp": {
        "Output": "output nodes by top brainnet overwrite",
        "Scores": "bottleneck laplacian time min-present",
        "Report and figures": f"{REPORT_FLAGS} networks space",
        **GRAPH_SECTIONS,
    },
    "lesion": {
        "Output": "output by top brainnet overwrite",
        "Lesions (by default, each node in turn)": "region networks tract tract-values per-subject",
        "Scores and null model": "nulls seed laplacian time min-present",
        "Report and figures": f"{REPORT_FLAGS} space",
        **GRAPH_SECTIONS,
        "Reading tracts": (
            "tract-zeros tract-weight tract-missing tract-symmetrize tract-repeated tract-layout"
        ),
    },
    "gdd": {
        "Distance": "laplacian time",
        "Report and figures": f"{REPORT_FLAGS} space overwrite",
        **GRAPH_SECTIONS,
    },
    "compare": {
        "Output": "output networks overwrite",
        "Participants": (
            "participants id-column worksheet subjects subject-pattern select subset "
            "missing-codes drop-incomplete"
        ),
        "Model": (
            "groups predictor covariates blocks formula term categorical continuous "
            "group-by-file paired controls"
        ),
        "Tests": "multiscale permutations seed",
        "Distances": "metric laplacian time dimensions reference",
        "Report and figures": f"{REPORT_FLAGS} space",
        **GRAPH_SECTIONS,
        "Large cohorts": "threads tile-size checkpoint scheduler workers",
    },
    "communities": {
        "Output": "output gdd overwrite",
        "Reading a recording": (
            "sfreq time-axis variable channels exclude start stop events bad-spans"
        ),
        "Preprocessing": "reference notch band",
        "Windows": "window step measure times",
        "Community detection": (
            "method coupling separation resolution variant n-clusters normalized exact "
            "n-starts seed"
        ),
        "Report and figures": f"{REPORT_FLAGS} trace mark sort",
        **GRAPH_SECTIONS,
    },
    "inspect": {"Recordings": "channels exclude", **GRAPH_SECTIONS},
}


class SectionedCommand(click.Command):
    """A command whose help lists its options in the sections of `SECTIONS_BY_COMMAND`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each section, and then the options that are in none."""
        rows_by_flag = {}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row and isinstance(parameter, click.Option):
                long_flag = max(parameter.opts, key=len)
                rows_by_flag[long_flag.removeprefix("--")] = row
        for title, flags in SECTIONS_BY_COMMAND[str(self.name)].items():
            with formatter.section(title):
                formatter.write_dl([rows_by_flag.pop(flag) for flag in flags.split()])
        with formatter.section("Other options"):
            formatter.write_dl(list(rows_by_flag.values()))

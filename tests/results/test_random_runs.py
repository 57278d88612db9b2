"""Random sequences of commands, signals and edits lose no file of the user."""

import hashlib
import json
import random
import shutil
from pathlib import Path

import pytest

from results.signal_helpers import SIGNALS, raise_signal_after_renames

pytestmark = pytest.mark.usefixtures("input_files")
DIRECTORIES = ["P", "Q", "P/figures"]
USER_FILE_NAMES = ["e.tsv", "e_subjects.tsv", "distances.tsv", "r.html", "edp-edges.png", "n.txt"]


def choose_random_command(rng):
    """Return the arguments of a random command, with outputs in the shared directories."""
    directory = rng.choice(DIRECTORIES[:2])
    graphs = rng.choice([["a.csv"], ["b.csv"], ["a.csv", "b.csv"]])
    arguments = rng.choice(
        [
            ["edp", *graphs, "-o", f"{directory}/e.tsv"],
            ["edp", *graphs, "-o", f"{directory}/e.tsv", "--nodes", "P/nodes.tsv"],
            ["lesion", *graphs, "-o", f"{directory}/{rng.choice('el')}.tsv"],
            ["compare", "a.csv", "b.csv", "-o", directory, "--metric", rng.choice(["gdd", "edd"])],
            ["communities", graphs[0], "-o", directory],
            ["edp", *graphs],
        ]
    )
    if rng.random() < 0.4:
        arguments += ["--figures", rng.choice(DIRECTORIES)]
    if rng.random() < 0.3:
        arguments += ["--report", f"{rng.choice(DIRECTORIES)}/r.html"]
    return arguments


def change_user_file(rng, output_names, step):
    """Create, edit, copy or rename a file as a user would, and return the resulting path."""
    action = rng.choice(["create", "edit", "copy", "rename"]) if output_names else "create"
    if action == "create":
        path = Path(rng.choice(DIRECTORIES), rng.choice(USER_FILE_NAMES))
    else:
        path = Path(rng.choice(output_names))
    if action in ("create", "edit"):
        with path.open("a") as file:
            file.write(f"user's change {step}")
        return path
    transfer = shutil.copy if action == "copy" else shutil.move
    return Path(transfer(path, path.with_stem(f"{path.stem}-{step}")))


def assert_runs_are_not_mixed(files, user_files):
    """Assert that each result is in a record, and that no subjects table outlives its run."""
    records = {name: json.loads(files[name]) for name in files if name.endswith(".json")}
    recorded_files = {
        ((Path(record_name).parent / name).as_posix(), digest)
        for record_name, record in records.items()
        for name, digest in record["sha256"].items()
    }
    for name in files.keys() - records.keys() - user_files.keys():
        assert (name, hashlib.sha256(files[name]).hexdigest()) in recorded_files
    for name, record in records.items():
        main_record = records[name.replace("_subjects", "")]
        assert record["command"] == main_record["command"]
        assert record["inputs"] == main_record["inputs"]


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.parametrize("seed", range(4))
def test_random_runs_lose_no_user_file_and_mix_no_runs(run_cli, read_all_files, seed):
    rng = random.Random(seed)
    for directory in DIRECTORIES:
        Path(directory).mkdir()
    user_files = read_all_files()
    completed_count = 0
    for step in range(30):
        if rng.random() < 0.4:
            names = [name for name in read_all_files() if "/" in name and ".json" not in name]
            changed_name = change_user_file(rng, sorted(names), step).as_posix()
            files = read_all_files()
            user_files = {name: files[name] for name in files.keys() & {*user_files, changed_name}}

        arguments = choose_random_command(rng)
        files_before = read_all_files()
        rename_indices = rng.choice([[], range(100), [rng.randrange(10)]])
        with raise_signal_after_renames(rng.choice(SIGNALS), rename_indices):
            result = run_cli(*arguments)
        files = read_all_files()
        if "--overwrite" in result.output:
            assert files == files_before
            if rng.random() < 0.6:
                assert run_cli(*arguments, "--overwrite").exit_code == 0
                files = read_all_files()
                user_files = {
                    name: content
                    for name, content in user_files.items()
                    if f"{Path(name)} exists" not in result.output or files.get(name) == content
                }
        else:
            assert result.exit_code == 0 or "Aborted" in result.output
            completed_count += 1

        assert {name: files.get(name) for name in user_files} == user_files
        results = {name: content for name, content in files.items() if "/tiles/" not in name}
        assert_runs_are_not_mixed(results, user_files)
    assert completed_count >= 10

"""Run the examples of a Markdown page, for the tests of the manual and for the site."""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
from pathlib import Path

# A code block, and the block of expected output that may follow it.
EXAMPLE_PATTERN = re.compile(
    r"^```(python|sh)\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL
)


def run_example(language, code, expected, namespace):
    """Run `code` in the working directory, check its output against `expected`, and return it."""
    actual = run_python(code, namespace) if language == "python" else run_shell(code)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    if expected and not doctest.OutputChecker().check_output(expected, actual, flags):
        raise AssertionError(f"The example\n{code}\nprinted\n{actual}\ninstead of\n{expected}")
    return actual


def run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(code, "<example>", "exec"), namespace)
    return output.getvalue()


def run_shell(code):
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": search_path, "PYTHONUTF8": "1"}
    process = subprocess.run(
        ["sh", "-ec", code], capture_output=True, encoding="utf-8", env=environment
    )
    if process.returncode:
        raise AssertionError(f"The example\n{code}\nfailed with\n{process.stderr}")
    return process.stdout

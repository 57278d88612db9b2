"""Run the tutorials, and insert what they print and the files that they write.

A tutorial's `text` block is its expected output, so the build fails if a number that the prose
discusses changes. A comment that holds only an image or a link, `<!-- ![Title](figure.png) -->`,
names a file that the tutorial writes. GitHub hides the comment, and the site shows its content.
"""

import contextlib
import re
import shutil
from pathlib import Path

from sphinx.util import logging

from manual_examples import EXAMPLE_PATTERN, run_example

LOGGER = logging.getLogger(__name__)
OUTPUT_DIRECTORY = "_output"
FILE_PATTERN = re.compile(r"^<!-- (!?\[[^]]+\])\((.+)\) -->$", re.MULTILINE)


def run_tutorial(app, docname, source):
    if not docname.startswith("tutorials/"):
        return
    relative_directory = f"{OUTPUT_DIRECTORY}/{docname}"
    working_directory = Path(app.srcdir, relative_directory)
    shutil.rmtree(working_directory, ignore_errors=True)
    working_directory.mkdir(parents=True)
    namespace = {"__name__": "tutorial"}

    def insert_output(match):
        language, code, expected = match.groups()
        try:
            output = run_example(language, code, expected, namespace)
        except AssertionError as error:
            LOGGER.warning("%s", error, location=docname)
            return match[0]
        code_block = f"```{language}\n{code}```"
        if not output:
            return code_block
        return f"{code_block}\n\n```{{code-block}} text\n:class: example-output\n\n{output}```"

    with contextlib.chdir(working_directory):
        text = EXAMPLE_PATTERN.sub(insert_output, source[0])
    source[0] = FILE_PATTERN.sub(rf"\1(/{relative_directory}/\2)", text)


def setup(app):
    app.connect("source-read", run_tutorial)

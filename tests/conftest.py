import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from heatwire.cli import main

# A test with one of these markers runs only where the value is true.
IS_SUPPORTED_BY_MARKER = {
    "requires_posix": os.name == "posix",
    "requires_linux": sys.platform == "linux",
}


def pytest_configure(config):
    for name in IS_SUPPORTED_BY_MARKER:
        config.addinivalue_line("markers", f"{name}(feature): skip on other operating systems")


def pytest_collection_modifyitems(items):
    for item in items:
        for marker in item.iter_markers():
            if not IS_SUPPORTED_BY_MARKER.get(marker.name, True):
                (feature,) = marker.args
                item.add_marker(pytest.mark.skip(reason=f"needs {feature}"))


@pytest.fixture(scope="session")
def require_symlinks(tmp_path_factory):
    """Skip the test unless symbolic links work. On Windows they need a privilege."""
    directory = tmp_path_factory.mktemp("symlink")
    link = directory / "link"
    try:
        link.symlink_to(directory / "target")
    except OSError as error:
        pytest.skip(f"cannot create a symbolic link: {error}")
    if not link.is_symlink():  # Wine reports success and creates nothing
        pytest.skip("cannot create a symbolic link")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real connectomes and recordings, which the project does not ship."""
    directory = os.environ.get("HEATWIRE_DATA")
    if not directory:
        pytest.skip("HEATWIRE_DATA is not set")
    return Path(directory)


@pytest.fixture
def run_cli():
    """Run the command line in this process. A traceback fails the test."""

    def invoke_main(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return invoke_main

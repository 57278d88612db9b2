import pytest


@pytest.fixture(autouse=True)
def run_doctests_in_temporary_directory(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))

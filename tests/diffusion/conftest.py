import pytest

from heatwire import _core


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request, monkeypatch):
    """Run the test once for each vector width that this processor has."""
    monkeypatch.setenv("HEATWIRE_SIMD", request.param)

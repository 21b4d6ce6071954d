"""The tests in unit/, which are written in C."""

import pytest
from tools import program


@pytest.mark.parametrize("suite", program("unit_tests").stdout.decode().split())
def test_a_suite_passes(suite):
    result = program("unit_tests", suite)
    assert b"[       OK ]" in result.stdout and "FAILED" not in result.stderr

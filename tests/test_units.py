"""The tests in unit/, which are written in C."""

from tools import program


def test_the_unit_tests_pass():
    result = program("unit_tests")
    assert b"[       OK ]" in result.stdout and "FAILED" not in result.stderr

"""The policies of the pool, arena, fixed-size and binning resources, case by case."""

from harness import built, run


def test_directed_cases():
    result = run(built("resource_suballocators"))
    assert result.returncode == 0, result.stdout + result.stderr

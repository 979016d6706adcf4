"""Every parser on seeded changes of valid files. tests/fuzz/targets.c says what must hold."""

import pytest
from corpus import TARGETS, seeds_of
from harness import built, run

ROUNDS = 1200


@pytest.mark.parametrize("target", TARGETS)
def test_a_changed_file_is_read_or_refused_by_name(target, tmp_path):
    seeds = seeds_of(target)
    rounds = ROUNDS // len(seeds)
    accepted = 0
    for name, content in seeds.items():
        (tmp_path / name).write_bytes(content)
        result = run(built("mutate"), target, rounds, tmp_path / name, env={"TMPDIR": tmp_path})
        assert result.returncode == 0, f"{name}: {result.stderr}"
        accepted += int(result.stdout)
    assert ROUNDS // 50 < accepted < ROUNDS

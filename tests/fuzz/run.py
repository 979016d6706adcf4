"""Runs each libFuzzer target for a while. What a run learns is kept for the next."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(1, str(Path(__file__).parent.parent))
from corpus import TARGETS, seeds_of


def fuzz(build, target, seconds):
    folder = build / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in seeds_of(target).items():
        (folder / name).write_bytes(content)
    log = folder.with_name(f"{target}.log")
    options = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=3000"]
    options += ["-malloc_limit_mb=2100", f"-artifact_prefix={folder}-", "-print_final_stats=1"]
    with log.open("wb") as out:
        command = [build / "tests" / f"fuzz-{target}", *options, folder]
        status = subprocess.run(command, stdout=out, stderr=out).returncode
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace"))
    outcome = f"FAILED: see {log}" if status else f"clean after {int(runs[-1]):,} inputs"
    print(f"{target}: {outcome}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("seconds", type=int)
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(
            lambda target: fuzz(arguments.build, target, arguments.seconds),
            arguments.targets or TARGETS,
        )
        return 0 if all(list(outcomes)) else 1


if __name__ == "__main__":
    sys.exit(main())

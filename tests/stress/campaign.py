"""The fault campaign: `make stress`. See docs/testing.md."""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from faults import FAULTS, SKIPPED
from oracle import Violation
from trial import Form, Trial, adopt_orphans

FORMS = [Form(is_ring, is_mapped) for is_ring in (False, True) for is_mapped in (True, False)]


def inflict(name, form, options):
    """Returns the count of each verdict, and what went wrong or None. It stops at a violation."""
    adopt_orphans()
    fault, whole_count, short_count = FAULTS[name]
    dice = random.Random(f"{options.seed} {name} {form}")
    scratch = Path(tempfile.mkdtemp(prefix=f"vramscope-{name}-"))
    trials, verdicts = [], Counter()

    def new():
        if trials:
            trials.pop().close()
        shutil.rmtree(scratch)
        scratch.mkdir(0o700)
        trials.append(Trial(options.build.resolve(), scratch, form, dice))
        return trials[-1]

    try:
        for verdict in fault(new, short_count if options.short else whole_count):
            verdicts[verdict] += 1
    except Violation as violation:
        return verdicts, f"after {verdicts.total()} strikes: {violation}\n  The files: {scratch}"
    finally:
        for trial in trials:
            trial.close()
    shutil.rmtree(scratch)
    return verdicts, None


def forms_for(name, options):
    """The short campaign takes a plain trace and a ring, of which one is mapped."""
    forms = [form for form in FORMS if options.form in str(form)]
    maps_ring = random.Random(f"{options.seed} {name}").random() < 0.75
    return [f for f in forms if not options.short or (f.is_ring == f.is_mapped) == maps_ring]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"of: {', '.join(FAULTS)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="strike twice with each fault")
    parser.add_argument("--form", default="", help="only those with this in their name")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_intermixed_args()
    if unknown := set(options.faults) - FAULTS.keys():
        parser.error(f"there is no fault {unknown.pop()}")

    started, total, violations = time.monotonic(), 0, 0
    with ProcessPoolExecutor(options.jobs) as pool:
        runs = {
            (name, form): pool.submit(inflict, name, form, options)
            for name in options.faults or FAULTS
            for form in forms_for(name, options)
        }
        for (name, form), future in runs.items():
            verdicts, violation = future.result()
            total += verdicts.total() - verdicts[SKIPPED]
            tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
            print(f"{name:30} {form!s:16} {tally}", flush=True)
            if violation:
                violations += 1
                print(f"FAILED {violation}", flush=True)
    seconds = time.monotonic() - started
    print(f"seed {options.seed}: {total} strikes, {violations} violations, {seconds:.0f} s")
    return violations > 0


if __name__ == "__main__":
    sys.exit(main())

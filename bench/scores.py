"""Prints figures, and counts those that miss their targets."""

import statistics
from collections.abc import Callable


class Scores:
    missed = 0

    def conclude(self) -> int:
        """Returns the exit status."""
        print(f"{self.missed} targets missed" if self.missed else "All targets met")
        return 1 if self.missed else 0

    def judge(self, what: str, figure: float, holds: Callable[[float], bool], target: str) -> None:
        self.missed += not holds(figure)
        verdict = "ok" if holds(figure) else "MISSED"
        print(f"  {what:<52}{figure:8.2f}   target {target:<8}{verdict}", flush=True)

    def at_most(self, what: str, figure: float, limit: float) -> None:
        self.judge(what, figure, lambda value: value <= limit, f"<= {limit:.3g} ")

    def at_least(self, what: str, figure: float, limit: float) -> None:
        self.judge(what, figure, lambda value: value >= limit, f">= {limit:.3g} ")


def show(what: str, samples: list[float], unit: str) -> float:
    middle = statistics.median(samples)
    print(f"  {what:<52}{middle:8.1f} {unit}  ({min(samples):.1f} to {max(samples):.1f})")
    return middle

"""What one command costs."""

import subprocess
from dataclasses import dataclass


@dataclass
class Usage:
    cpu_seconds: float
    peak_kib: int
    output: bytes


def usage_of(*command: object) -> Usage:
    """Through GNU time, because a child of this interpreter starts with its peak memory."""
    words = ["/usr/bin/time", "-f", "%U %S %M", *map(str, command)]
    result = subprocess.run(words, capture_output=True, check=True)
    user, system, peak = result.stderr.split()[-3:]
    return Usage(float(user) + float(system), int(peak), result.stdout)

"""Reports as releases stored them, and one with no more than a reader needs."""

import json
from pathlib import Path


def seeds():
    frame = {"function": "main", "file": "a.c", "line": 3, "module": "a", "inlined": False}
    sites = [{"bytes": size, "blocks": 1, "stack": [frame | {"line": size}]} for size in (9, 4)]
    figure = {"status": "available", "value": 13, "kind": "exact"}
    memory = {"space": "host", "allocations": 2, "peak_allocated_bytes": figure, "failures": []}
    memory |= {"at_peak": sites, "outstanding": sites, "growth": sites[1:]}
    process = {"complete": True, "lost_events": 0, "memories": [memory]}
    least = {"schema": "vramscope.report/1", "processes": [process]}
    stored = (Path(__file__).parent.parent / "reports").glob("*.json")
    return {"least.json": json.dumps(least).encode()} | {p.name: p.read_bytes() for p in stored}

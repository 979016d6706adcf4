"""Static memory reports, alone and inside the JSON of `fit`."""

import json


def figure(value, kind="exact"):
    return {"status": "available", "value": value, "kind": kind, "source": 'the "ledger" \u00e9'}


REPORT = {
    "logical_parameter_bytes": figure(2**63 - 1),
    "current_host_resident_bytes": figure(0, "conservative"),
    "current_device_resident_bytes": {"status": "unavailable", "reason": "no manager is running"},
    "planned_disk_backed_bytes": figure(4096, "estimated"),
    "backend_active_allocation_bytes": {"status": "unsupported", "reason": None},
    "backend_allocator_cache_bytes": figure(7, "observational"),
    "currently_cached_shards": figure(4),
    "physical_semantics": "separate_tiers",
}


def seeds():
    fit = {"schema": "x", "placement": [{"id": "layer 0" * 20}] * 8, "static_memory": REPORT}
    return {
        "report.json": json.dumps(REPORT).encode(),
        "fit.json": json.dumps(fit, indent=2, ensure_ascii=False).encode(),
    }

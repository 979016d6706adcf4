"""Admissions as JSON."""


def seeds():
    rejected = (
        b'{"status": "rejected", "kind": "memory_budget_exceeded", "required_bytes": 123456789012,'
        b' "limit_bytes": 1000, "later": [1, 2, {"status": "a key of a later version"}]}'
    )
    return {"rejected.json": rejected, "fit.json": b'{"a": 1, "admission": {"status": "admitted"}}'}

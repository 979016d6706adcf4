"""The shape of the product's errors."""

import re

from harness import ROOT

TEXT = r'"(?:\\.|[^"\\])*"'


def errors():
    """The format of each error that is spelt out where it is set, with its file."""
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        start = r"\b(?:vrs_fail|vrs_set_error)\(\s*\w+,\s*"
        for form in re.findall(rf"{start}((?:{TEXT}\s*|[A-Z]\w+\s*)+)[,)]", path.read_text()):
            yield path.relative_to(ROOT), form.strip()


def test_no_error_ends_in_a_full_stop():
    """Callers quote an error in sentences of their own."""
    found = list(errors())
    assert len(found) > 200
    assert [error for error in found if error[1].endswith('."')] == []

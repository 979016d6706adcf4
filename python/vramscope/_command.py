"""Reports, which the command makes: symbols take memory that the program should get back."""

import json
import os
import subprocess
from collections.abc import Sequence
from typing import cast

from . import _locate
from ._decode import MismatchError, decoder
from ._errors import Error
from ._native import OUTPUT_VARIABLE, own_trace
from .report import Report

SCHEMA = "vramscope.report/1"
PEEK_BYTES = 1 << 16

AnyPath = str | os.PathLike[str]


def run_command(*arguments: str) -> str:
    """What the command prints. If it fails, an Error with its message."""
    command = _locate.find(_locate.COMMAND)
    environment = {name: text for name, text in os.environ.items() if name != OUTPUT_VARIABLE}
    try:
        result = subprocess.run(
            [command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot run {command}: {error.strerror}") from None
    if result.returncode != 0:
        message = result.stderr.strip().removeprefix("vramscope: ")
        raise Error(message or f"{command} ended with status {result.returncode}")
    return result.stdout


def _report(caller: str, inputs: Sequence[AnyPath], all_frames: bool, *options: str) -> str:
    paths = [os.fspath(path) for path in inputs or [own_trace(caller)]]
    return run_command("report", *options, *(["--all-frames"] if all_frames else []), "--", *paths)


def _saved_json(path: AnyPath) -> bytes | None:
    """None for anything else, of which the command knows more, and has more to say."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            if not file.peek().lstrip().startswith(b"{"):
                return None
            # A profiler's JSON may be gigabytes. A report's schema is at one end or the other.
            ends = file.read(PEEK_BYTES)
            file.seek(max(os.path.getsize(path) - PEEK_BYTES, 0))
            ends += file.read()
            file.seek(0)
            return file.read() if b'"vramscope.report/' in ends else None
    except OSError:
        return None


def _parse(text: str | bytes, origin: str) -> Report:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(f"{origin} is not whole JSON: {error}") from None
    if data.get("schema") != SCHEMA:
        raise Error(
            f"{origin} is not a report that this package reads: its schema is "
            f"{data.get('schema')!r}, not {SCHEMA!r}. `vramscope report --json` makes one"
        )
    try:
        return cast(Report, decoder(Report)(data))
    except MismatchError as error:
        raise Error(f"{origin} has no valid {'.'.join(error.args)}") from None


def load_report(*inputs: AnyPath, all_frames: bool = False) -> Report:
    """The report on whatever `vramscope report` takes, or one saved by `report --json`.

    With no input, it is the report on this process so far. `all_frames` is as `--all-frames`.
    """
    if len(inputs) == 1 and (saved := _saved_json(inputs[0])):
        return _parse(saved, os.fspath(inputs[0]))
    return _parse(_report("load_report", inputs, all_frames, "--json"), "the command's output")


def show(
    *inputs: AnyPath, top: int | None = None, depth: int | None = None, all_frames: bool = False
) -> None:
    """Prints what `vramscope report` does, with its options; with no input, for this process."""
    limits = {"top": top, "depth": depth}
    options = [f"--{name}={limit}" for name, limit in limits.items() if limit is not None]
    print(_report("show", inputs, all_frames, *options), end="")

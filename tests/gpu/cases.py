"""The table of cases, in the order in which they run. A case is a function of a Rig."""

import importlib.util
import json
import zipfile
from dataclasses import dataclass
from functools import partial
from typing import Callable

import slowdown
import tensors
from checks import check_leading_lines, check_order, compare
from rig import KIT, VRAMSCOPE, Failed, Skipped, warnings

UNSUPPORTED = 77


@dataclass
class Case:
    name: str
    run: Callable
    seconds: int = 25


def check(rig, program, scenario, memory_only=False, is_quiet=False, names_cupti=True):
    """Any warning is shown, but fails only a case that `is_quiet`, so that it hides no fault."""
    flags = ["--memory-only"] if memory_only else []
    command = rig.command(program, scenario)
    facts, report, folder = rig.record(command, flags, names_cupti=names_cupti)
    rig.figures["facts"] = facts
    compare(rig.checks, facts, report, memory_only)
    text = rig.succeed(VRAMSCOPE, "report", "--top", "0", "--depth", "1", folder)
    check_leading_lines(rig.checks, facts, text)
    if is_quiet:
        rig.checks.equal("warnings", warnings(report), [])
    return folder


def check_work(rig, program, scenario):
    folder = check(rig, program, scenario, is_quiet=True)
    for trace in folder.glob("*.vrs"):
        listing = rig.succeed(KIT / "bin" / "list_calls", trace)
        check_order(rig.checks, [json.loads(line) for line in listing.splitlines()])


def check_search(rig):
    if not (rig.machine["cupti"] or {}).get("is_in_toolkit"):
        raise Skipped("the toolkit has no CUPTI for the back end to find")
    check(rig, "static", "plain", names_cupti=False)


def check_framework(rig, module):
    if not importlib.util.find_spec(module):
        raise Skipped(f"this Python has no {module}")
    check(rig, "pools.py", module, names_cupti=False)


def check_resource(rig, kind):
    """Runs the conformance suite of memory resources."""
    result = rig.execute(KIT / "bin" / "conformance_cuda", kind)
    if result.status == UNSUPPORTED:
        raise Skipped(result.stderr)
    last_words = result.stdout[-200:] + result.stderr[-3000:]
    rig.checks.holds("the suite", result.status == 0, last_words, "no failure")


def capture(rig, program, scenario):
    """Saves what CUPTI delivers, and the truth, for tests/test_captures.py."""
    machine = rig.machine
    if not machine["cupti"]:
        raise Failed("libcupti was not found; name it in VRAMSCOPE_CUPTI")
    stream = rig.folder / "cupti.bin"
    env = {
        "CUDA_INJECTION64_PATH": KIT / "lib" / "libcapture.so",
        "CAPTURE_CUPTI": machine["cupti"]["path"],
        "CAPTURE_FILE": stream,
    }
    facts = rig.play(rig.command(program, scenario), env=env)
    if not stream.exists():
        raise Failed("the driver did not start the injection library")
    about = {
        "scenario": f"{program} {scenario}",
        "gpu": machine["gpus"][0]["name"],
        "driver": machine["driver"]["release"],
        "cuda": machine["driver"]["cuda"],
        "cupti": machine["cupti"]["version"],
        "facts": facts,
    }
    path = rig.folder / f"{scenario}-{program}-cupti{about['cupti']}.capture"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.writestr("about.json", json.dumps(about, indent=1))
        archive.write(stream, stream.name)
    stream.unlink()
    rig.figures["bytes"] = path.stat().st_size


def each(prefix, run, programs, scenarios, **options):
    """A case for each scenario and program."""
    return [
        Case(f"{prefix}{name}.{program}", partial(run, program=program, scenario=name, **options))
        for name in scenarios.split()
        for program in programs.split()
    ]


def timing(program, scenario, seconds):
    run = partial(slowdown.measure, program=program, scenario=scenario)
    return Case(f"slowdown.{scenario}", run, seconds)


# Captures come first: with them, a fault of the back end can be mended without the GPU.
CASES = [
    *each("capture.", capture, "static", "plain pinned arrays pool teardown capacity"),
    *each("capture.", capture, "static", "work graph_capture graph_nodes exits"),
    *each("capture.", capture, "driver", "virtual_memory pool teardown threads work"),
    *each("", check, "driver static shared", "plain", is_quiet=True),
    *each("", check_work, "driver static shared", "work"),
    *each("", check, "driver", "account other_process"),
    *each("", check, "driver", "pool_shrinks idle", is_quiet=True),
    *each("", check, "driver static shared", "pinned arrays pool teardown capacity exits"),
    *each("", check, "static shared", "graph_capture graph_nodes"),
    *each("", check, "driver", "virtual_memory ipc exported ranges threads forks killed"),
    *each("", check, "static", "peer_copy"),
    *each("memory_only.", check, "driver static", "work pool", memory_only=True),
    Case("finds_cupti", check_search),
    *(
        Case(f"resource_{kind}.driver", partial(check_resource, kind=kind), 40)
        for kind in ("device", "async", "managed", "pinned")
    ),
    Case("torch.train", partial(tensors.check, scenario="train"), 45),
    Case("torch.expandable", partial(tensors.check, scenario="train", env=tensors.EXPANDABLE), 45),
    Case("torch.run_out", partial(tensors.check, scenario="run_out"), 45),
    Case("torch.profiler", partial(tensors.check, scenario="profile"), 45),
    Case("torch.profiler_alone", partial(tensors.check, scenario="profile", backends="torch"), 45),
    timing("static", "training", 100),
    Case("pools.cupy", partial(check_framework, module="cupy"), 45),
    Case("pools.jax", partial(check_framework, module="jax"), 60),
    timing("static", "launch_bound", 60),
    timing("driver", "allocation_bound", 45),
]

"""What the tests of the OpenCL back end and of the commands around it share."""

from database_harness import events
from harness import BUILD, ROOT, built, only, run

KIB = 1 << 10
LAYER = BUILD / "lib" / "vramscope" / "libvramscope-opencl.so"
SUBJECT = built("run_subject")

# The programs leak on purpose, and PoCL does not free what it holds at exit.
MAY_LEAK = {"ASAN_OPTIONS": "detect_leaks=0"}


def over(double):
    """The environment that puts a double between our layer and PoCL. The first layer is lowest."""
    return {"OPENCL_LAYERS": f"{built(f'libdouble-{double}.so')}:{LAYER}"}


def play(record, program, *arguments, env=None, **options):
    """Records a scenario of one of the programs in programs/opencl."""
    return record(built(f"opencl_{program}"), *arguments, env=MAY_LEAK | (env or {}), **options)


def play_unrecorded(program, *arguments):
    result = run(built(f"opencl_{program}"), *arguments, env=MAY_LEAK)
    assert result.returncode == 0, result.stderr
    return result


def place_of(text, name):
    """The file and the line of a test program that hold this text."""
    path = ROOT / "tests" / "programs" / "opencl" / name
    lines = enumerate(path.read_text().splitlines(), 1)
    return str(path), only([number for number, line in lines if text in line])


def place(site):
    return site["stack"][0]["file"], site["stack"][0]["line"]


def sizes(sites):
    return sorted(site["bytes"] for site in sites)


def counts(memory):
    """Allocations and frees, none of which may be a double or an unknown one."""
    assert (memory["double_frees"], memory["unknown_frees"]) == (0, 0)
    return memory["allocations"], memory["frees"]


def work_counts(process):
    activity = only(process["activity"])
    return activity["kernels"], activity["copies"], activity["memsets"]


def calls_and_work(recording):
    """The trace's calls, and its device activities, as the public reader gives them."""
    listed = events(recording.process["trace"], "call", "work")
    return [e for e in listed if e["type"] == "call"], [e for e in listed if e["type"] == "work"]

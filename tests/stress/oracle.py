"""What the workload's report must say, worked out with no help from vramscope."""

import re
from dataclasses import dataclass
from functools import cache

# As in workload.c.
WINDOW, KEEP_EVERY, CHILD_ROUNDS, EXIT_STATUS = 8, 97, 200, 7
MOST_ROUNDS = 40_000
STRAY_FREES = ("unknown_frees", "untracked_frees", "double_frees")


class Violation(Exception):
    pass


def require(condition, *what):
    if not condition:
        raise Violation(" ".join(map(str, what)))


@dataclass
class Row:
    """What a process wrote on the board."""

    parent: int
    returned: list


@dataclass(frozen=True, slots=True)
class State:
    """A thread's memory after some of its notes."""

    allocations: int = 0
    frees: int = 0
    live_bytes: int = 0
    peak_bytes: int = 0
    kept_blocks: int = 0


@cache
def states():
    """By the number of notes made."""
    series, sizes = [State()], {}
    frees = live = peak = kept = 0
    for round_ in range(MOST_ROUNDS):
        size = 1 + round_ * 7919 % 4093
        live += size
        peak = max(peak, live)
        if round_ % KEEP_EVERY:
            sizes[round_] = size
        else:
            kept += 1
        series.append(State(round_ + 1, frees, live, peak, kept))
        if round_ - WINDOW in sizes:
            live -= sizes.pop(round_ - WINDOW)
            frees += 1
            series.append(State(round_ + 1, frees, live, peak, kept))
    return series


@cache
def output_of(threads, rounds):
    """Each round adds the errno that the program had set, which is EDOM, to a digest."""
    digest = 0
    for _ in range(rounds):
        digest = (digest * 31 + 33) % (1 << 64)
    return "".join(f"thread {index}: {digest:x}\n" for index in range(threads))


def has_stopped_early(process):
    return any("stopped early" in warning for warning in process["warnings"])


def state_in(memory, has_stopped):
    """The block whose stack could not be stored, which stopped the recording, has none."""
    if not memory:
        return State()
    sites = memory["outstanding"]
    names = [site["stack"][0]["function"] if site["stack"] else None for site in sites]
    known = {"kept", "temporary", *[None] * has_stopped}
    require(set(names) <= known, "blocks are charged to", set(names))
    return State(
        memory["allocations"],
        memory["frees"],
        sum(site["bytes"] for site in sites),
        memory["peak_allocated_bytes"]["value"],
        sum(site["blocks"] for site, name in zip(sites, names, strict=True) if name == "kept"),
    )


def judge_process(process, returned, was_killed):
    """`returned` counts each thread's notes. A kill may have caught one more of each in flight."""
    memories = {memory["device"]: memory for memory in process["memories"]}
    has_stopped = has_stopped_early(process)
    found = [state_in(memories.get(thread), has_stopped) for thread in range(len(returned))]
    lost = process["lost_events"]
    require(not any("damaged" in w or "cut short" in w for w in process["warnings"]), "damage")
    if lost == 0 and not has_stopped:
        for thread, (state, count) in enumerate(zip(found, returned, strict=True)):
            allowed = states()[count : count + 1 + was_killed]
            require(state in allowed, f"thread {thread} has {state}, and made {allowed[0]}")
        require(was_killed or process["complete"], "it is called incomplete:", process["warnings"])
        return "exact"

    require(process["warnings"], lost, "events were lost with no warning")
    require(not (has_stopped and process["complete"]), "it stopped early and is called complete")
    made = [states()[count + was_killed] for count in returned]
    for state, most in zip(found, made, strict=True):
        require(state.allocations <= most.allocations, state, "is more than", most)
    strays = sum(memory[key] for memory in memories.values() for key in STRAY_FREES)
    recorded = sum(state.allocations + state.frees for state in found) + strays
    # A killed writer that does not map its file has stored only a lower bound.
    least = 0 if was_killed and has_stopped else sum(returned)
    most = sum(returned) + was_killed * len(returned)
    require(least <= recorded + lost <= most, f"{recorded} + {lost} lost, of {sum(returned)}")
    drops = re.search(r"ring was full, so ([\d,]+) event", " ".join(process["warnings"]))
    if drops and not has_stopped:
        told = int(drops[1].replace(",", ""))
        require(abs(told - lost) <= was_killed * len(returned), f"{told} dropped, but {lost} lost")
    return "loss reported"


def judge(report, rows, was_killed, complaints, deleted_by_user):
    """`rows` is the board, by pid. A process that made notes needs a trace, unless it complained on
    stderr or was forked by one that had stopped recording."""
    processes = {process["pid"]: process for process in report["processes"]}
    require(len(processes) == len(report["processes"]), "a process is listed twice")
    require(processes.keys() <= rows.keys(), "strangers:", processes.keys() - rows.keys())
    require(not report.get("warnings"), "the folder confuses `report`:", report.get("warnings"))
    if complaints and not was_killed:  # one that could not even store why it stopped looks killed
        processes = {pid: p for pid, p in processes.items() if p["ending"] != "killed"}

    def was_recording(pid):
        return not pid or (pid in processes and not has_stopped_early(processes[pid]))

    missing = {pid for pid, row in rows.items() if any(row.returned)} - processes.keys()
    silent = [pid for pid in missing - deleted_by_user if was_recording(rows[pid].parent)]
    require(len(silent) <= complaints, f"{len(silent)} processes vanished, {complaints} said so")
    verdicts = {judge_process(p, rows[pid].returned, was_killed) for pid, p in processes.items()}
    return "loss reported" if missing or "loss reported" in verdicts else "exact"

"""Compares a report with the truth. Every comparison is kept, with both its figures."""

import os
from collections import Counter

import truth

MIB = 1 << 20
# CUPTI converts the device's clock to the host's, and is only so precise.
CLOCK_SLACK_NS = 100_000


class Checks:
    def __init__(self):
        self.all = []

    def holds(self, what, passed, got, wanted):
        self.all.append({"what": what, "passed": bool(passed), "got": got, "wanted": wanted})

    def equal(self, what, got, wanted):
        self.holds(what, got == wanted, got, wanted)

    def near(self, what, got, wanted, slack):
        is_near = isinstance(got, int) and abs(got - wanted) <= slack
        self.holds(what, is_near, got, f"{wanted} within {slack}")

    @property
    def faults(self):
        failed = [check for check in self.all if not check["passed"]]
        return ["{what}: got {got}, wanted {wanted}".format(**check) for check in failed]


def value(figure):
    return figure["value"] if figure["status"] == "available" else figure["reason"]


def places(item):
    """The stack of a site, a failure or some work, as "file:line" where it has those."""
    return [
        f"{os.path.basename(frame['file'])}:{frame['line']}"
        if frame["file"]
        else frame["function"] or str(frame["module"])
        for frame in item["stack"]
    ]


class Comparison:
    """One process against its truth. A replay has neither the program's stacks nor NVML."""

    def __init__(self, checks, label, wanted, got, memory_only=False, is_replay=False):
        self.checks, self.label, self.wanted, self.got = checks, label, wanted, got
        self.memory_only, self.is_replay = memory_only, is_replay
        self.memories = {(memory["space"], memory["device"]): memory for memory in got["memories"]}

    def equal(self, what, got, wanted):
        self.checks.equal(self.label + what, got, wanted)

    def run(self):
        stated = self.wanted.stated
        ending = stated["ending"][0]["how"] if stated["ending"] else "exited"
        self.equal("ending", self.got["ending"], ending)
        self.equal("complete", self.got["complete"], ending == "exited")
        self.equal("lost events", self.got["lost_events"], 0)
        if stated["opaque_pool"]:
            return self.opaque_pool(stated["opaque_pool"][0])

        counts = ("allocations", "frees", "unknown_frees", "failures", "borrowed_blocks")
        used = {key for key, memory in self.memories.items() if any(map(memory.get, counts))}
        self.equal("memories", sorted(used, key=str), sorted(self.wanted.memories, key=str))
        for key, wanted in self.wanted.memories.items():
            if key in self.memories:
                name = key[0] if key[1] is None else "{} {}".format(*key)
                self.memory(name + ": ", self.memories[key], wanted)
        if ("device", 0) in self.memories:
            self.stated_figures(self.memories["device", 0])
        if self.memory_only:
            return self.equal("activity", self.got.get("activity"), None)
        return self.activity(self.got.get("activity", []))

    def memory(self, name, got, wanted):
        self.equal(name + "allocations", got["allocations"], wanted.allocations)
        self.equal(name + "frees", got["frees"], wanted.frees)
        self.equal(name + "bad frees", got["unknown_frees"] + got["double_frees"], 0)
        self.equal(name + "borrowed blocks", got["borrowed_blocks"], wanted.borrowed)
        if wanted.has_only_counts:
            return
        self.equal(name + "peak", value(got["peak_allocated_bytes"]), wanted.peak_bytes)
        self.sites(name + "at the peak", got["at_peak"], wanted.at_peak)
        self.sites(name + "never freed", got["outstanding"], wanted.outstanding)
        if wanted.reclaimed:
            reclaimed = sum(block.bytes for block in wanted.reclaimed)
            self.equal(name + "reclaimed", got["reclaimed_bytes"], reclaimed)

        requests = [failure["requested_bytes"] for failure in got["failures"]]
        self.equal(name + "failed requests", requests, [fact["bytes"] for fact in wanted.failures])
        for failure, fact in zip([] if self.is_replay else got["failures"], wanted.failures):
            verdict = f"{failure['verdict']} ({failure['explanation']})"
            is_right = failure["verdict"] == fact["verdict"]
            self.checks.holds(self.label + name + "verdict", is_right, verdict, fact["verdict"])
            self.equal(name + "failure's line", self.place(failure, {fact["place"]}), fact["place"])

    def place(self, item, known):
        """The innermost known place in a stack, or else its top to show what went wrong."""
        if self.is_replay:
            return "anywhere"
        stack = places(item)
        return next((place for place in stack if place in known), " < ".join(stack[:16]))

    def sites(self, what, sites, blocks):
        known = {block.place for block in blocks}
        got, wanted = {}, {}

        def charge(tally, place, size, count):
            before = tally.get(place, (0, 0))
            tally[place] = (before[0] + size, before[1] + count)

        for site in sites:
            charge(got, self.place(site, known), site["bytes"], site["blocks"])
        for block in blocks:
            charge(wanted, "anywhere" if self.is_replay else block.place, block.bytes, 1)
        self.equal(what + " (bytes, blocks)", got, wanted)

    def stated_figures(self, device):
        stated = self.wanted.stated
        for fact in stated["reserved"]:
            self.equal("pool's peak reserved", value(device["peak_reserved_bytes"]), fact["peak"])
            self.equal("pool's last reserved", value(device["final_reserved_bytes"]), fact["final"])
        if self.is_replay:
            return
        for fact in stated["peak_range"]:
            memory = self.memories.get((fact["space"], None), device)
            words = (memory["peak_range"] or "").split()
            names = [word for word in words if word.isalpha()]
            self.equal(f"{fact['space']}: ranges at the peak", names, fact["names"])
        if stated["nvml"]:
            self.account(device, {fact["moment"]: fact for fact in stated["nvml"]})

    def account(self, device, readings):
        total, source = nvml_total(readings["start"], readings["peak"])
        context, _ = nvml_total(readings["start"], readings["context"])
        reserved, unexplained = (
            value(device[key]) for key in ("peak_reserved_bytes", "unexplained_bytes")
        )
        are_known = isinstance(reserved, int) and isinstance(unexplained, int)
        account = reserved + unexplained if are_known else f"{reserved} + {unexplained}"
        self.checks.near(f"reserved + unexplained, against {source}", account, total, 16 * MIB)
        # That sum would also hold if some blocks had gone unseen, and been called unexplained.
        self.checks.near("unexplained, against an empty context", unexplained, context, 24 * MIB)

    def opaque_pool(self, fact):
        device = self.memories.get(("device", 0), {})
        pools = device.get("opaque_pools", [])
        named = [pool for pool in pools if pool["library"] == fact["name"] and pool["remedy"]]
        found = named or {"pools": pools, "sites": [places(s) for s in device.get("at_peak", [])]}
        self.checks.holds("the pool is named, with a remedy", named, found, fact["name"])
        reserved = value(device["peak_reserved_bytes"]) if device else None
        is_enough = isinstance(reserved, int) and reserved >= fact["bytes"]
        self.checks.holds("peak reserved", is_enough, reserved, f"at least {fact['bytes']}")

    def activity(self, devices):
        stated = self.wanted.stated
        if stated["totals"]:
            for key in ("kernels", "copies", "memsets"):
                self.equal(key, sum(device[key] for device in devices), stated["totals"][0][key])
            return

        def works(key):
            return [work for device in devices for work in device[key]]

        self.kernels(works("top_kernels"))
        counts, sizes = Counter(), Counter()
        for work in works("top_copies"):
            counts[work["direction"]] += work["count"]
            sizes[work["direction"]] += work["bytes"]
        self.equal("copies", dict(counts), dict(self.wanted.copies))
        self.equal("copied bytes", dict(sizes), dict(self.wanted.copied_bytes))
        fills, wanted = works("top_memsets"), self.wanted.memsets
        self.equal("memsets", sum(work["count"] for work in fills), len(wanted))
        self.equal("filled bytes", sum(work["bytes"] for work in fills), sum(wanted))

    def kernels(self, works):
        unfinished = {fact["kernel"] for fact in self.wanted.stated["left_running"]}
        named = [(str(work["name"]).split("(")[0], work) for work in works]
        named = [(name, work) for name, work in named if name not in unfinished]
        counts, times = Counter(), Counter()
        for name, work in named:
            counts[name] += work["count"]
            times[name] += work["total_ns"]
            known = self.wanted.kernel_places[name]
            if known and not self.is_replay:
                place = self.place(work, known)
                self.checks.holds(f"line of {name}", place in known, place, sorted(known))
        self.equal("kernels", dict(counts), dict(self.wanted.kernels))
        for fact in self.wanted.stated["timed"]:
            what = f"nanoseconds of {fact['kernel']}, against events"
            self.checks.near(what, times[fact["kernel"]], fact["ns"], fact["ns"] // 50)


def nvml_total(start, reading):
    """The process's bytes in a reading, and how they were told from other processes'."""
    before, now = dict(start["processes"]), dict(reading["processes"])
    new = [pid for pid in now if pid not in before]
    own = now.get(reading["pid"], now[new[0]] if len(new) == 1 else None)
    if own and own < 1 << 60:  # NVML says "not available" with all bits set
        return own, "NVML's figure for the process"
    return reading["used"] - start["used"], "the growth of NVML's figure for the device"


def compare(checks, facts, report, memory_only=False, is_replay=False):
    wanted = truth.processes(facts)
    checks.holds("facts stated", wanted, len(facts), "some")
    # A process that runs another program has a trace from before, with nothing in it.
    got = [process for process in report["processes"] if process["ending"] != "exec"]
    pids = list(wanted) if is_replay else [process["pid"] for process in got]
    found = dict(zip(pids, got))
    checks.equal("processes with no trace", [pid for pid in wanted if pid not in found], [])
    for number, (pid, process) in enumerate(found.items(), 1):
        label = f"process {number}: " if len(found) > 1 else ""
        stated = wanted.get(pid, truth.Process())
        Comparison(checks, label, stated, process, memory_only, is_replay).run()


def check_leading_lines(checks, facts, text):
    """`text` is the report with one frame a site, which must be the program's own line."""
    lines = {
        block.place
        for process in truth.processes(facts).values()
        for memory in process.memories.values()
        for block in memory.at_peak
    }
    missing = [line for line in lines if f"({line})" not in text and f"({line}," not in text]
    checks.equal("lines that lead no site of the text report", sorted(missing), [])


def check_order(checks, commands):
    """Work lies between its launch and the next synchronisation, as list_calls prints them."""
    calls = {command["call"]: command for command in commands if command["type"] == "call"}
    works = [command for command in commands if command["type"] == "work"]
    waits = [call for call in calls.values() if "Synchronize" in call["function"]]
    leads, lags, orphans = [], [], 0
    for work in works:
        launch = calls.get(work["call"], {"start_ns": float("inf")})
        ends = [wait["end_ns"] for wait in waits if wait["start_ns"] >= launch["start_ns"]]
        if ends:
            leads.append(work["start_ns"] - launch["start_ns"])
            lags.append(min(ends) - work["end_ns"])
        else:
            orphans += 1
    checks.equal("work with no launch or no synchronisation", orphans, 0)
    for what, gaps in (("from launch to start", leads), ("from end to synchronisation", lags)):
        least = min(gaps, default=None)
        is_in_order = gaps and least >= -CLOCK_SLACK_NS
        checks.holds(f"least nanoseconds {what}", is_in_order, least, f"{-CLOCK_SLACK_NS} or more")

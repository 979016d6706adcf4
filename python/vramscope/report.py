"""A report as plain objects. Their fields are the keys of `vramscope report --json`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ._observed import Observed, Space

__all__ = [
    "Account",
    "Activity",
    "CopiedBlocks",
    "Efficiency",
    "Failure",
    "Frame",
    "GrowingSite",
    "Memory",
    "OpaquePool",
    "Process",
    "Range",
    "RangeEfficiency",
    "Record",
    "Report",
    "Share",
    "Site",
    "Timeline",
    "Traffic",
    "Transfer",
    "Work",
]


@dataclass(frozen=True, kw_only=True)
class Record:
    """What all the parts of a report have. Their long lists are left out of `repr`."""

    raw: Mapping[str, Any] = field(repr=False, compare=False)
    """The JSON object itself, with any keys that this version has no field for."""


@dataclass(frozen=True, kw_only=True)
class Frame(Record):
    function: str | None
    file: str | None
    line: int | None
    module: str | None
    offset: int | None
    inlined: bool

    def __str__(self) -> str:
        address = f"{self.module or '?'}+{self.offset or 0:#x}"
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file or address
        return f"{self.function} ({place})" if self.function else place


@dataclass(frozen=True, kw_only=True)
class _WithStack(Record):
    stack: tuple[Frame, ...] = field(repr=False)
    stack_cut: Literal["too_deep", "unwalkable"] | None = field(repr=False)
    callee: str | None
    autograd_node: str | None


@dataclass(frozen=True, kw_only=True)
class Site(_WithStack):
    bytes: int
    blocks: int

    def __repr__(self) -> str:
        place = self.stack[0] if self.stack else "an unknown place"
        return f"<Site bytes={self.bytes} blocks={self.blocks} at {place}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class GrowingSite(Site):
    since_ns: int | None
    bytes_per_second: float | None
    blocks_per_second: float | None
    bytes_per_step: float | None
    blocks_per_step: float | None


@dataclass(frozen=True, kw_only=True)
class Share(Record):
    name: str
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Account(Record):
    """The terms that add up to the driver's figure at one moment."""

    time_ns: int | None
    tensor_bytes: Observed[int]
    cached_bytes: Observed[int]
    library_bytes: Observed[int]
    opaque_bytes: Observed[int]
    unexplained_bytes: Observed[int]
    driver_bytes: Observed[int]
    libraries: tuple[Share, ...]
    opaque_pools: tuple[Share, ...]


@dataclass(frozen=True, kw_only=True)
class Failure(_WithStack):
    requested_bytes: int | None
    verdict: str
    explanation: str | None
    remedy: str | None
    time_ns: int | None
    range: str | None
    heap: str | None
    error: str | None
    allocated_bytes: int
    cached_bytes: Observed[int]
    free_bytes: Observed[int]
    largest_free_bytes: Observed[int]
    other_processes_bytes: Observed[int]
    account: Account = field(repr=False)
    held: tuple[Site, ...] | None = field(repr=False)
    held_sites_omitted: int | None


@dataclass(frozen=True, kw_only=True)
class Range(Record):
    name: str
    entries: int
    peak_allocated_bytes: int
    net_bytes: int


@dataclass(frozen=True, kw_only=True)
class OpaquePool(Record):
    library: str
    peak_bytes: int
    final_bytes: int
    remedy: str | None


@dataclass(frozen=True, kw_only=True)
class Timeline(Record):
    start_ns: int | None
    bucket_ns: int | None
    allocated_bytes: tuple[int, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Memory(Record):
    space: Space
    runtime: str | None
    device: int | None
    device_uuid: str | None
    device_name: str | None
    capacity_bytes: int | None
    allocations: int | None
    frees: int | None
    peak_allocated_bytes: Observed[int]
    peak_reserved_bytes: Observed[int]
    final_allocated_bytes: Observed[int]
    final_reserved_bytes: Observed[int]
    unexplained_bytes: Observed[int]
    account_at_peak: Account = field(repr=False)
    account_at_end: Account = field(repr=False)
    sizes_rounded: bool
    peak_time_ns: int | None
    peak_range: str | None
    ranges: tuple[Range, ...] = field(repr=False)
    opaque_pools: tuple[OpaquePool, ...] = field(repr=False)
    at_peak: tuple[Site, ...] = field(repr=False)
    outstanding: tuple[Site, ...] = field(repr=False)
    outstanding_segments: tuple[Site, ...] = field(repr=False)
    growth: tuple[GrowingSite, ...] = field(repr=False)
    step_range: str | None
    churn: tuple[Site, ...] = field(repr=False)
    freed_twice: tuple[Site, ...] = field(repr=False)
    double_frees: int
    unknown_frees: int
    untracked_frees: int
    reclaimed_bytes: int
    borrowed_blocks: int
    borrowed_bytes: int
    peak_borrowed_bytes: int
    failures: tuple[Failure, ...] = field(repr=False)
    failures_omitted: int
    recovered_failures: int
    timeline: Timeline = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Work(_WithStack):
    """All the runs of one kernel, or one kind of copy or memset."""

    name: str | None
    count: int
    total_ns: int
    bytes: int | None
    direction: str | None


@dataclass(frozen=True, kw_only=True)
class Activity(Record):
    runtime: str | None
    device: int | None
    device_uuid: str | None
    device_name: str | None
    kernels: int | None
    copies: int | None
    memsets: int | None
    span_ns: int
    useful_ns: int | None
    collective_ns: int | None
    communication_ns: int | None
    idle_ns: int | None
    top_kernels: tuple[Work, ...] = field(repr=False)
    top_copies: tuple[Work, ...] = field(repr=False)
    top_memsets: tuple[Work, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Traffic(Record):
    """Some copies together. The sums leave out those whose size or time is unknown."""

    copies: int
    bytes: int | None
    total_ns: int | None
    bytes_per_second: float | None
    unsized_copies: int
    untimed_copies: int


@dataclass(frozen=True, kw_only=True)
class CopiedBlocks(Traffic, _WithStack):
    """The blocks at one end of some copies. The stack is the one that allocated them."""

    space: Space
    runtime: str | None
    device: int | None
    device_uuid: str | None
    device_name: str | None


@dataclass(frozen=True, kw_only=True)
class Transfer(Traffic, _WithStack):
    """One site's copies of one name, direction and kind of host memory."""

    name: str | None
    direction: str | None
    host_memory: Literal["pageable", "pinned", "managed"] | None
    repeats: Traffic | None = field(repr=False)
    round_trips: Traffic | None = field(repr=False)
    sources: tuple[CopiedBlocks, ...] = field(repr=False)
    destinations: tuple[CopiedBlocks, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Process(Record):
    host: str | None
    pid: int | None
    parent_pid: int | None
    rank: int | None
    program: str | None
    trace: str
    format: str
    excerpt: bool
    complete: bool
    ending: Literal["exited", "exec", "killed", "running", "unknown"]
    signal: int | None
    events: int
    lost_events: int | None
    folded_until_ns: int | None
    folded_events: int
    range_entries_omitted: int
    warnings: tuple[str, ...]
    memories: tuple[Memory, ...] = field(repr=False)
    activity: tuple[Activity, ...] = field(repr=False)
    transfers: tuple[Transfer, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class _Rating(Record):
    device_offload: Observed[float]
    parallel: Observed[float]
    load_balance: Observed[float]
    communication: Observed[float]
    orchestration: Observed[float]
    elapsed_ns: int | None
    host_ns: int | None
    runtime_ns: int | None
    useful_ns: int | None
    communication_ns: int | None
    max_useful_ns: int | None
    max_busy_ns: int | None


@dataclass(frozen=True, kw_only=True)
class RangeEfficiency(_Rating):
    name: str
    entries: int
    overrun: Observed[float]


@dataclass(frozen=True, kw_only=True)
class Efficiency(_Rating):
    devices: int | None
    ranges: tuple[RangeEfficiency, ...] = field(repr=False)
    range_entries_omitted: int


@dataclass(frozen=True, kw_only=True)
class _Member(Record):
    rank: int | None
    host: str | None
    pid: int | None


@dataclass(frozen=True, kw_only=True)
class RankFailure(_Member):
    cause: Literal["out_of_memory", "killed"]
    unix_ns: int | None


@dataclass(frozen=True, kw_only=True)
class RankSpan(Record):
    first: int
    last: int


@dataclass(frozen=True, kw_only=True)
class OutlierSite(_WithStack):
    bytes: int
    median_rank_bytes: int


@dataclass(frozen=True, kw_only=True)
class Outlier(_Member):
    bytes: int
    sites: tuple[OutlierSite, ...]


@dataclass(frozen=True, kw_only=True)
class Spread(Record):
    min_bytes: int
    median_bytes: int
    max_bytes: int
    median_rank: int
    outliers: tuple[Outlier, ...]


@dataclass(frozen=True, kw_only=True)
class DeviceUser(_Member):
    peak_allocated_bytes: Observed[int]


@dataclass(frozen=True, kw_only=True)
class SharedDevice(Record):
    device_uuid: str | None
    pci_address: str | None
    processes: tuple[DeviceUser, ...]


@dataclass(frozen=True, kw_only=True)
class Job(Record):
    ranks: int
    hosts: int
    missing_ranks: tuple[RankSpan, ...]
    lossy_ranks: tuple[RankSpan, ...]
    failures: tuple[RankFailure, ...]
    failure_order_doubt: str | None
    peak: Spread | None
    growth: Spread | None
    outstanding: Spread | None
    shared_devices: tuple[SharedDevice, ...]


@dataclass(frozen=True, kw_only=True)
class Report(Record):
    schema: str
    warnings: tuple[str, ...]
    processes: tuple[Process, ...]
    efficiency: Efficiency = field(repr=False)
    job: Job | None = field(repr=False)

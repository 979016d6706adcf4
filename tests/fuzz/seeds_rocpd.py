"""Small rocpd databases, with the tables and columns of schema 3."""

import json

from databases import Database

CPU, GPU0, GPU1 = 0, 2, 3


class Run(Database):
    """One process. The ids of its row and its thread's differ from the pid and the tid."""

    def __init__(self, suffix="_0000_aaaa", host="node0", visible=(1, 1), unique_ids=(0xA1, 0xA2)):
        super().__init__()
        self.suffix, self.strings, self.events = suffix, {}, 0
        self.row("info_node", id=9, hostname=host)
        self.row("info_process", id=1, nid=9, pid=28, ppid=5, command="./app --token=secret")
        self.row("info_thread", id=1, tid=29)
        self.row("info_agent", id=CPU, pid=1, type="CPU", type_index=0)
        for index, agent in enumerate((GPU0, GPU1)):
            details = {
                "location_id": 0x0C00 + index,
                "mem_banks": [{"size_in_bytes": 1 << 30}],
                "runtime_visibility": {"hip": visible[index]},
                "uuid": {"bytes": {"value0": unique_ids[index], "value7": 0xAC}},
            }
            row = {"type_index": index, "product_name": f"MI30{index}X", "type": "GPU"}
            self.row("info_agent", id=agent, pid=1, extdata=json.dumps(details), **row)

    def row(self, table, **row):
        self.add(f"rocpd_{table}{self.suffix}", **row)

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings) + 1
            self.row("string", id=self.strings[text], string=text)
        return self.strings[text]

    def record(self, table, category, start, end, call=0, details=None, **row):
        self.events += 1
        event = {"category_id": self.string(category), "extdata": json.dumps(details or {})}
        self.row("event", id=self.events, stack_id=call, correlation_id=0, **event)
        self.row(table, pid=1, tid=1, start=start, end=end, event_id=self.events, **row)

    def call(self, name, start, end, id, *arguments):
        self.record("region", "HIP_RUNTIME_API_EXT", start, end, id, name_id=self.string(name))
        for position, (kind, label, value) in reversed(list(enumerate(arguments))):
            row = {"position": position, "type": kind, "name": label, "value": value}
            self.row("arg", event_id=self.events, **row)

    def range(self, text, start, end):
        row = {"details": {"message": text}, "name_id": self.string("roctxThreadRangeA")}
        self.record("region", "MARKER_CORE_RANGE_API", start, end, **row)

    def kernel(self, name, start, end, call=0, agent=GPU0):
        symbol = self.events + 1
        self.row("info_kernel_symbol", id=symbol, kernel_name=name + ".kd")
        row = {"agent_id": agent, "kernel_id": symbol, "stream_id": 4}
        self.record("kernel_dispatch", "KERNEL_DISPATCH", start, end, call, **row)

    def copy(self, direction, start, end, source, destination, size, call=0):
        row = {"name_id": self.string("MEMORY_COPY_" + direction), "size": size}
        row |= {"src_agent_id": source, "dst_agent_id": destination}
        row |= {"src_address": 0x1000, "dst_address": 0x2000}
        self.record("memory_copy", "MEMORY_COPY", start, end, call, **row)

    def alloc(self, time, address, size, agent=GPU0, level="REAL", **more):
        row = {"type": "ALLOC", "level": level, "agent_id": agent, "address": address} | more
        self.record("memory_allocate", "MEMORY_ALLOCATION", time - 1, time, size=size, **row)

    def free(self, time, address, level="REAL", **more):
        row = {"type": "FREE", "level": level, "address": address} | more
        self.record("memory_allocate", "MEMORY_ALLOCATION", time, time + 1, size=0, **row)


def seeds():
    work, memory = Run(), Run(suffix="", visible=(0, 1))
    registered = [("void const*", "hostFunction", "0x10"), ("char const*", "deviceName", "saxpy")]
    work.call("__hipRegisterFunction", 2, 3, 1, *registered)
    launch = [("void const*", "function_address", "0x10"), ("dim3", "grid", "{z=1, y=2, x=3}")]
    work.call("hipLaunchKernel", 10, 20, 2, *launch)
    work.kernel("saxpy", 30, 40, 2)
    work.copy("HOST_TO_DEVICE", 50, 60, CPU, GPU1, 64)
    work.range("step", 5, 70)
    memory.alloc(10, 4096, 256)
    memory.alloc(20, 8192, 256, CPU)
    memory.alloc(30, 1, 256, GPU1, "VIRTUAL")
    memory.alloc(40, 0, 256, GPU1, "SCRATCH", queue_id=16)
    memory.free(50, 4096)
    return {"work.db": work.bytes(), "memory.db": memory.bytes()}

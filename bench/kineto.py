"""A large torch.profiler trace: `vramscope report` beside Python's json.load."""

import json
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from usage import Usage, usage_of

PID = 4100
BACKWARD_THREAD = 4177
LAYERS = 24
STEP_NS = 40_000_000
FIRST_NS = 1_419_247_332_972_313
WEIGHTS_BYTES = 3 << 30
OPERATORS = ["linear", "layer_norm", "gelu", "softmax", "matmul", "add", "dropout", "embedding"]
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::"
    "{0}_functor<c10::BFloat16>, std::array<char*, 3ul> >(int, at::native::(anonymous namespace)::"
    "{0}_functor<c10::BFloat16>, std::array<char*, 3ul>)"
)
SHAPES = (
    '"Record function id": 0, "Concrete Inputs": ["", "", "1"], '
    '"Input type": ["c10::BFloat16", "c10::BFloat16", "Scalar"], '
    '"Input Strides": [[524288, 1024, 1], [1024, 1], []], '
    '"Input Dims": [[8, 512, 1024], [4096, 1024], []]'
)
LAUNCH = (
    '"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, '
    '"shared memory": 0, "blocks per SM": 4.272727, "warps per SM": 17.090910, '
    '"grid": [564, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 27'
)
HEAD = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "totalGlobalMem": 85018279936}],
  "baseTimeNanoseconds": 1751410836000000000,
  "traceEvents": ["""
TAIL = """
  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 0}
  ]
}"""


@dataclass
class Facts:
    allocations: int
    kernels: int
    peak_bytes: int


@dataclass
class Record:
    """An event, with `{ts}` and `{id}` where each step's own figures go."""

    text: str
    time_ns: int
    number: int


class Step:
    """One step of training. Kineto writes operators, then memory, then Python, then the GPU."""

    def __init__(self) -> None:
        self.operators: list[Record] = []
        self.memory: list[Record] = []
        self.python: list[Record] = []
        self.gpu: list[Record] = []
        self.random = random.Random(1)
        self.now_ns = self.number = 0
        self.thread = PID
        self.allocated_bytes = WEIGHTS_BYTES
        self.facts = Facts(0, 0, 0)
        self.saved: list[tuple[int, int]] = []
        for _ in self.scope(self.operators, "user_annotation", "ProfilerStep#{id}"):
            for _ in self.function("train.py(31): train_step"):
                self.forward()
                self.backward()

    def add(self, kind: list[Record], head: str, time_ns: int, args: str = "") -> None:
        body = f',\n    "args": {{{{\n      {args}\n    }}}}' if args else ""
        kind.append(Record(f"\n  {{{{\n    {head}{body}\n  }}}},", time_ns, self.number))

    def tick(self) -> int:
        self.now_ns += self.random.randrange(300, 2000)
        self.number += 1
        return self.now_ns

    def where(self) -> str:
        return f'"pid": {PID}, "tid": {self.thread},\n    "ts": {{ts}}'

    def scope(self, kind: list[Record], category: str, name: str, args: str = "") -> Iterator[None]:
        start_ns = self.tick()
        yield
        duration = (self.tick() - start_ns) / 1000
        head = (
            f'"ph": "X", "cat": "{category}", "name": "{name}", {self.where()}, "dur": {duration}'
        )
        self.add(kind, head, start_ns, args or '"External id": {id}, "Ev Idx": {id}')

    def function(self, name: str) -> Iterator[None]:
        args = '"Python parent id": {id}, "Python id": {id}, "Ev Idx": {id}'
        return self.scope(self.python, "python_function", name, args)

    def operator(self, name: str) -> Iterator[None]:
        args = f'"External id": {{id}}, {SHAPES}, "Ev Idx": {{id}}'
        return self.scope(self.operators, "cpu_op", name, args)

    def change(self, address: int, size: int) -> None:
        self.allocated_bytes += size
        self.facts.allocations += size > 0
        self.facts.peak_bytes = max(self.facts.peak_bytes, self.allocated_bytes)
        head = (
            f'"ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]", {self.where()}'
        )
        args = (
            f'"Total Reserved": {16 << 30}, "Total Allocated": {self.allocated_bytes}, '
            f'"Bytes": {size}, "Addr": {address}, "Device Id": 0, "Device Type": 1, '
            '"Ev Idx": {id}'
        )
        self.add(self.memory, head, self.tick(), args)

    def compute(self, name: str) -> tuple[int, int]:
        """Allocates a result and launches the kernel that fills it."""
        block = (0x7F00_0000_0000 + (self.number << 26), self.random.randrange(1, 1 << 15) * 512)
        for _ in self.operator(f"aten::{name}"):
            for inner in ("aten::view", "aten::as_strided"):
                list(self.operator(inner))
            for _ in self.operator("aten::empty"):
                self.change(*block)
            start_ns, ids = self.tick(), '"External id": {id}, "correlation": {id}'
            call = f'"cat": "cuda_runtime", "name": "cudaLaunchKernel", {self.where()}, "dur": 0.25'
            device = '"pid": 0, "tid": 7,\n    "ts": {ts}'
            kernel = f'"cat": "kernel", "name": "{KERNEL.format(name)}", {device}, "dur": 9.136'
            flow = '"id": {id}, "cat": "ac2g", "name": "ac2g"'
            self.add(self.gpu, f'"ph": "X", {kernel}', start_ns + 9000, f"{ids}, {LAUNCH}")
            self.add(self.gpu, f'"ph": "f", {flow}, {device}, "bp": "e"', start_ns + 9000)
            self.add(self.gpu, f'"ph": "X", {call}', start_ns, f'{ids}, "cbid": 211')
            self.add(self.gpu, f'"ph": "s", {flow}, {self.where()}', start_ns)
            self.facts.kernels += 1
        return block

    def forward(self) -> None:
        for layer in range(LAYERS):
            for line, name in enumerate(OPERATORS):
                for _ in self.function(f"nn.Module: {name.title()}_{layer}"):
                    for _ in self.function("torch/nn/modules/module.py(1755): _call_impl"):
                        for _ in self.function(f"model.py({20 * line + 9}): forward"):
                            for _ in range(6):
                                list(self.function("torch/nn/modules/module.py(1927): __getattr__"))
                                list(self.function("<built-in function isinstance>"))
                            self.saved.append(self.compute(name))

    def backward(self) -> None:
        for _ in self.function("torch/_tensor.py(592): backward"):
            self.thread = BACKWARD_THREAD
            for name in OPERATORS[::-1] * LAYERS:
                node = f"{name.title()}Backward0"
                for _ in self.operator(f"autograd::engine::evaluate_function: {node}"):
                    for address, size in (self.compute(f"{name}_backward"), self.saved.pop()):
                        self.change(address, -size)
            self.thread = PID


def write_trace(path: Path, size_bytes: int = 10**9) -> Facts:
    """Writes at least `size_bytes`, and returns what a report must find."""
    step = Step()
    kinds = (step.operators, step.memory, step.python, step.gpu)

    def text_of(kind: list[Record], index: int) -> str:
        start_ns, first_id = FIRST_NS + index * STEP_NS, index * step.number
        texts = []
        for record in kind:
            micro, nano = divmod(start_ns + record.time_ns, 1000)
            texts.append(record.text.format(ts=f"{micro}.{nano:03}", id=first_id + record.number))
        return "".join(texts)

    steps = size_bytes // sum(len(text_of(kind, 0)) for kind in kinds) + 1
    with path.open("w") as file:
        file.write(HEAD)
        file.writelines(text_of(kind, index) for kind in kinds for index in range(steps))
        file.write(TAIL)
    return Facts(steps * step.facts.allocations, steps * step.facts.kernels, step.facts.peak_bytes)


def measure(vramscope: Path | str, trace: Path, facts: Facts) -> tuple[Usage, Usage]:
    """The cost of vramscope's report, having made sure that it is right, and of json.load."""
    ours = usage_of(vramscope, "report", "--json", trace)
    (process,) = json.loads(ours.output)["processes"]
    (memory,), (activity,) = process["memories"], process["activity"]
    seen = Facts(
        memory["allocations"], activity["kernels"], memory["peak_allocated_bytes"]["value"]
    )
    if seen != facts:
        raise SystemExit(f"the report is not what the trace holds: {seen}, not {facts}")
    # It leaves at once, so that freeing the result is not counted.
    load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
    return ours, usage_of(sys.executable, "-c", load, trace)

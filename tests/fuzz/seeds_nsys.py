"""Small Nsight Systems exports, with the tables and columns of schema 3.11."""

from databases import Database

SESSION_NS = 1_766_330_073_113_638_232
PAGEABLE, PINNED, DEVICE, ARRAY, MANAGED, DEVICE_STATIC, MANAGED_STATIC, UNKNOWN = range(8)


def global_id(pid, thread=0, machine=1):
    return machine << 48 | pid << 24 | thread


class Export(Database):
    """Rows belong to the process that `pid` and `machine` name when they are added."""

    def __init__(self):
        super().__init__()
        self.pid, self.machine, self.strings = 100, 1, {}
        self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=SESSION_NS)

    def id(self, thread=0):
        return global_id(self.pid, thread, self.machine)

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            self.add("StringIds", id=self.strings[text], value=text)
        return self.strings[text]

    def call(self, name, start, end, id, thread=7, **more):
        row = {"eventClass": 0, "returnValue": 0, "nameId": self.string(name)} | more
        row |= {"globalTid": self.id(thread), "correlationId": id}
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=start, end=end, **row)

    def work(self, kind, start, end, **more):
        row = {"deviceId": 0, "streamId": 13, "globalPid": self.id()} | more
        self.add("CUPTI_ACTIVITY_KIND_" + kind, start=start, end=end, **row)

    def kernel(self, name, start, end, **more):
        self.work("KERNEL", start, end, demangledName=self.string(name), **more)

    def memory(self, start, operation, address, size, kind=DEVICE, **more):
        row = {"deviceId": 0, "globalPid": self.id(), "memoryOperationType": operation} | more
        row |= {"address": address, "bytes": size, "memKind": kind}
        self.add("CUDA_GPU_MEMORY_USAGE_EVENTS", start=start, **row)

    def alloc(self, start, *block, **more):
        self.memory(start, 0, *block, **more)

    def free(self, start, *block, **more):
        self.memory(start, 1, *block, **more)

    def pool(self, start, address, operation, size, kind=1):
        row = {"operationType": operation, "poolType": kind, "localMemoryPoolSize": size}
        row |= {"globalPid": self.id(), "deviceId": 0}
        self.add("CUDA_GPU_MEMORY_POOL_EVENTS", start=start, address=address, **row)

    def range(self, text, start, end, kind=59, thread=7, **more):
        row = {"text": text, "eventType": kind, "globalTid": self.id(thread)} | more
        self.add("NVTX_EVENTS", start=start, end=end, **row)

    def chain(self, id, *frames):
        for depth, (symbol, module) in reversed(list(enumerate(frames))):
            row = {"symbol": self.string(symbol), "module": self.string(module)}
            row |= {"unresolved": symbol.startswith("0x"), "originalIP": 0x1000 + depth}
            self.add("CUDA_CALLCHAINS", id=id, stackDepth=depth, **row)

    def gpu(self, id, ordinal, name):
        row = {"uuid": f"uuid-{id}", "busLocation": f"0000:8{id}:00.0", "totalMemory": 1 << 30}
        self.add("TARGET_INFO_GPU", vmId=global_id(0), id=id, cuDevice=ordinal, name=name, **row)


def seeds():
    work, memory = Export(), Export()
    work.gpu(0, 0, "A100")
    work.add("TARGET_INFO_CUDA_DEVICE", gpuId=0, cudaId=0, pid=100, uuid="uuid-0")
    work.add("TARGET_INFO_SYSTEM_ENV", globalVid=global_id(0), name="Hostname", value="node0")
    work.add("PROCESSES", globalPid=work.id(), name="./app")
    work.add("MPI_RANKS", globalTid=work.id(7), rank=3)
    work.add("DIAGNOSTIC_EVENT", globalPid=work.id(), severity=2, text="Not all CUDA events")
    work.call("cudaLaunchKernel_v7000", 10, 20, 1)
    work.kernel("saxpy", 30, 40, correlationId=1)
    work.work("MEMCPY", 50, 60, bytes=64, copyKind=1)
    work.work("MEMSET", 60, 70, bytes=64)
    work.work("GRAPH_TRACE", 80, 90, graphId=2)
    work.range("step", 5, 95)
    work.range(None, 6, None, 60, textId=work.string("load"))

    memory.chain(1, ("cudaMalloc", "libcudart.so"), ("0x12", "app"), ("[Max depth]", ""))
    memory.call("cudaMalloc_v3020", 10, 20, 1)
    memory.call("cudaMalloc", 10, 20, 1, eventClass=67, callchainId=1)
    memory.call("cudaMalloc_v3020", 30, 40, 2, returnValue=2)
    for kind in range(8):
        memory.alloc(15, 4096 * (kind + 1), 256, kind, correlationId=1)
    memory.alloc(50, 1 << 30, 512, localMemoryPoolAddress=1 << 30, localMemoryPoolSize=4096)
    memory.pool(60, 1 << 30, 3, 1024)
    memory.pid = 101
    memory.free(70, 4096, 256)
    return {"work.sqlite": work.bytes(), "memory.sqlite": memory.bytes()}

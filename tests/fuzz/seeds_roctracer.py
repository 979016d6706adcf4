"""Small traces in roctracer's text."""

START_NS = 5_000_000_000_000


def calls(*texts, pid=9, thread=9):
    """A line each, 100 ns apart and numbered from 1."""
    return "".join(
        f"{START_NS + 100 * i}:{START_NS + 100 * i + 50} {pid}:{thread} {text} :{i}\n"
        for i, text in enumerate(texts, 1)
    )


def operation(name, call, agent=2, pid=9):
    start = START_NS + 100 * call + 10
    return f"{start}:{start + 20} {agent}:0 {name}:{call}:{pid}\n"


MEMORY = calls(
    'hipGetDevicePropertiesR0600(props={arch={}, totalGlobalMem=8192, name="A (b}, c"}, device=0)',
    "hipMalloc(ptr=0x10000, size=100)",
    "hipMallocPitch(ptr=0x20000, pitch=256, width=200, height=4)",
    "hipMalloc3D(pitchedDevPtr={ysize=2, xsize=9, pitch=16, ptr=0x30000}, "
    "extent={depth=3, height=2, width=9})",
    "hipMallocAsync(dev_ptr=0x40000, size=7, stream=0x77)",
    "hipMallocManaged(dev_ptr=0x50000, size=300, flags=1)",
    "hipHostMalloc(ptr=0x60000, size=400, flags=0)",
    "hipHostRegister(hostPtr=0x70000, sizeBytes=40, flags=0)",
    "hipMemGetInfo(free=1000, total=8192)",
    "hipMalloc(ptr=0, size=5000)",
    "hipMallocArray(array=0x9, desc={f=2, w=0, z=0, y=0, x=32}, width=8, height=8, flags=0)",
    "hipSetDevice(deviceId=1)",
    "hipFree(ptr=0x10000)",
    "hipFreeAsync(dev_ptr=0x40000, stream=0x77)",
    "hipHostUnregister(hostPtr=0x70000)",
    "hipFree(ptr=0)",
    "hipMemCreate(handle=0x88, size=4096, prop={location={id=1, type=1}, type=1}, flags=0)",
    "hipMemMap(ptr=0x90000, size=4096, offset=0, handle=0x88, flags=0)",
    "hipMemRelease(handle=0x88)",
    "hipExtMallocWithFlags(ptr=0xa0000, sizeBytes=4, flags=3)",
    "hipMemUnmap(ptr=0x90000, size=4096)",
)

WORK = (
    "0x1 agent cpu\n0x2 agent cpu\n0x3 agent gpu\nROCtracer (9):\n    HIP-trace(*)\n"
    + operation("KernelExecution", 1)
    + operation("CopyHostToDevice", 2)
    + operation("FillBuffer", 3)
    + operation("Marker", 4)
    + "Iteration 1: 12:30 elapsed\nno newline after 7"
    + calls(
        "hipLaunchKernel(function_address=0x20, numBlocks={z=1, y=2, x=3}, "
        "dimBlocks={z=4, y=5, x=6}, args=0x30, sharedMemBytes=0, stream=0x77) "
        "kernel=ns::f<(E)1>(float*, int)",
        "hipMemcpy2D(dst=0x100, dpitch=64, src=0x200, spitch=64, width=10, height=3, kind=1)",
        "hipMemsetD32(dest=0x100, value=-1, count=5)",
        "hipDeviceReset()",
    )
)

OTHERS = f"""\
{START_NS} 9:9 1:0:"outer "step""
{START_NS + 1} 9:9 3:1:"load"
{START_NS + 10}:{START_NS + 20} 9:9 hipMalloc(ptr(0x1000) size(0x40))
{START_NS + 21} 9:9 4:1:""
{START_NS + 22}:{START_NS + 23} 9:9 hsa_agent_get_info({{handle=5}}, 17, 0x7ffc) = 4104
{START_NS + 24}:{START_NS + 25} 9:9 MARK(name(here))
{START_NS + 26}:{START_NS + 29} async-copy:0:9
{START_NS + 30} 9:9 2:0:""
"""


def seeds():
    return {"memory.txt": MEMORY.encode(), "work.txt": WORK.encode(), "others.txt": OTHERS.encode()}

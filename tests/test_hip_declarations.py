"""The HIP back end declares what it needs itself. That must agree with AMD's headers."""

import re
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run

SOURCES = ROOT / "src" / "backends" / "hip"
TRITON = "vendor/torch/lib/*/site-packages/triton/backends/amd/include"
DECLARE = """#include "parameters.h"
#define FUNCTION(f, name, spt, hooks, members, ...) hipError_t f(DECLARATIONS(__VA_ARGS__));
#include "function_list.h"
#define OWN(name, ...) hipError_t own_##name(__VA_ARGS__);
OWN_CALLS(OWN)
"""

# Ours, theirs, and the members to compare, as "ours=theirs" where the names differ.
ENDS = "src.x=srcXInBytes src.type=srcMemoryType src.array=srcArray dst.y=dstY dst.pitch=dstPitch"
BOTH = [
    ("struct hip_copy_3d", "hipMemcpy3DParms", "srcPos srcPtr.ysize dstArray dstPtr extent kind"),
    ("struct hip_driver_copy_2d", "hip_Memcpy2D", f"{ENDS} WidthInBytes Height"),
    ("struct hip_channels", "hipChannelFormatDesc", "x w"),
    ("struct hip_array_2d", "HIP_ARRAY_DESCRIPTOR", "Height Format NumChannels"),
    ("struct hip_array_3d", "HIP_ARRAY3D_DESCRIPTOR", "Depth Format NumChannels Flags"),
    ("struct hip_pool_properties", "hipMemPoolProps", "location.type location.id"),
    ("struct hip_external_buffer", "hipExternalMemoryBufferDesc", "size"),
]
PHYSICAL = ("union hip_physical_properties", "hipMemAllocationProp")
ONLY = {
    5: [
        ("struct hip5_driver_copy_3d", "HIP_MEMCPY3D", f"{ENDS} dst.height=dstHeight Depth"),
        (*PHYSICAL, "early.location=location early.type=type"),
    ],
    7: [
        ("struct hip_driver_copy_3d", "HIP_MEMCPY3D", f"{ENDS} dst.height=dstHeight Depth"),
        (*PHYSICAL, "late.location=location early.type=win32HandleMetaData"),
        ("struct hip_pool_properties", "hipMemPoolProps", "maxSize"),
        ("struct hip_peer_copy_3d", "hipMemcpy3DPeerParms", "srcPtr dstArray dstPtr extent"),
        ("struct hip_launch_config", "hipLaunchConfig_t", "sharedMemBytes=dynamicSmemBytes stream"),
        ("struct hip_launch_config", "HIP_LAUNCH_CONFIG", "sharedMemBytes stream=hStream"),
    ],
}
CONSTANTS = """OUT_OF_MEMORY=hipErrorOutOfMemory NOT_READY=hipErrorNotReady
    NOT_SUPPORTED=hipErrorNotSupported INVALID_POINTER=hipErrorInvalidDevicePointer
    CAPTURE_INVALIDATED=hipErrorStreamCaptureInvalidated BY_ADDRESS=hipMemcpyDefault
    CAPTURE_UNJOINED=hipErrorStreamCaptureUnjoined CAPTURE_RELAXED=hipStreamCaptureModeRelaxed
    POOL_RESERVED_BYTES=hipMemPoolAttrReservedMemCurrent LOCATION_DEVICE=hipMemLocationTypeDevice
    ARRAY_LAYERED=hipArrayLayered ARRAY_CUBEMAP=hipArrayCubemap"""
THEIRS = "#include <hip/hip_runtime_api.h>\n"


def compile_text(text, *flags):
    folders = [SOURCES, SOURCES.parent / "support", ROOT / "include"]
    common = ["-D__HIP_PLATFORM_AMD__", *(f"-I{folder}" for folder in folders)]
    result = run("cc", *common, *flags, "-xc", "-", input=text)
    assert result.returncode == 0, result.stderr
    return result.stdout


def prototypes(text, *flags):
    code = " ".join(compile_text(text, "-E", "-P", *flags).split())
    found = re.findall(r"hipError_t (\w+) ?\(([^;{]*)\) ?;", code)
    return {name: [p for p in listed.split(",") if p.strip() != "void"] for name, listed in found}


def shape(parameter):
    member = "void *p" if "*" in parameter else parameter if " " in parameter.strip() else "int i"
    return f"sizeof(struct {{ {member}; }})"


@pytest.mark.parametrize("major", [5, pytest.param(7, marks=pytest.mark.torch)])
def test_our_declarations_match_the_real_headers(major):
    folder = Path("/usr/include") if major == 5 else next(BUILD.glob(TRITON), BUILD)
    if not (folder / "hip" / "hip_runtime_api.h").exists():
        pytest.skip(f"there are no headers of HIP {major}")
    ours = prototypes('#include "runtime.h"\n' + DECLARE)
    theirs = prototypes(THEIRS, f"-I{folder}")
    pairs = [(n, p, theirs.get(n.removeprefix("own_"))) for n, p in ours.items()]
    pairs = [pair for pair in pairs if pair[2] is not None]
    assert len(pairs) > 150
    assert [name for name, mine, real in pairs if len(mine) != len(real)] == []

    facts = [f"(int)HIP_{pair.replace('=', ' == (int)')}" for pair in CONSTANTS.split()]
    for name, mine, real in pairs:
        facts += [
            f'sizeof "{name}" && {shape(a)} == {shape(b)}' for a, b in zip(mine, real, strict=True)
        ]
    for mine, real, members in BOTH + ONLY[major]:
        for names in (member.split("=") for member in members.split()):
            facts.append(f"offsetof({mine}, {names[0]}) == offsetof({real}, {names[-1]})")
    checks = "".join(f'_Static_assert({fact}, "");\n' for fact in facts)
    compile_text(f'{THEIRS}#include "abi.h"\n{checks}', "-fsyntax-only", f"-I{folder}")

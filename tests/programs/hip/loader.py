"""Runs main() of a HIP library as Python loads its extensions, with RTLD_LOCAL.

With a second argument, it writes there the calls that the runtime itself says that it got.
"""

import ctypes
import sys
from pathlib import Path

HIP_API_DOMAIN = 3

library = ctypes.CDLL(sys.argv[1])
seen = []


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_uint32, ctypes.c_void_p)
def witness(domain, operation, _):
    if domain == HIP_API_DOMAIN:
        seen.append(library.hipApiName(operation).decode())
    return -1  # declines the call's phases, whose layout is private


if sys.argv[2:]:
    library.hipApiName.restype = ctypes.c_char_p
    library.hipRegisterTracerCallback(witness)
status = library.main()
if sys.argv[2:]:
    library.hipRegisterTracerCallback(None)
    Path(sys.argv[2]).write_text("\n".join(seen))
sys.exit(status)

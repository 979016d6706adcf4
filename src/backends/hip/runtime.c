#include "runtime.h"

#include "library.h"

struct own_calls own;

void bind_own_calls(void)
{
#define BIND(name, ...) own.name = find_symbol(&hip_library, #name, NULL);
    OWN_CALLS(BIND)
    own.is_bound = true;
}

int current_device(void)
{
    int device;
    return TRY(hipGetDevice, &device) && is_device(device) ? device : -1;
}

bool is_rocm_5(void)
{
    static atomic_int known_major;
    int version;
    if (!known_major && TRY(hipRuntimeGetVersion, &version))
        known_major = version / 10000000;
    if (!known_major)
        known_major = find_symbol(&hip_library, "hipGetDevicePropertiesR0600", NULL) ? 6 : 5;
    return known_major < 6;
}

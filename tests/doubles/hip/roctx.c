/* libroctx64, as it is with no profiler: it only counts. */
#include "extras.h"

#include <stdatomic.h>

static _Thread_local int depth;

int roctxRangePushA(const char *name)
{
    return depth++;
}

int roctxRangePop(void)
{
    return depth ? --depth : -1;
}

uint64_t roctxRangeStartA(const char *name)
{
    static atomic_uint_fast64_t count;
    return ++count;
}

void roctxRangeStop(uint64_t range)
{
}

#include "trace/namer.h"

const struct vrs_namer *vrs_hook_namer(void)
{
    static const struct vrs_namer namer = {VRS_VERSION, vrs_object_open, vrs_object_lookup,
                                           vrs_object_close};
    return &namer;
}

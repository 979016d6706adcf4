/* What libvramscope asks of libvramscope-analysis. Exported, but private to the two libraries. */
#pragma once

#include "trace/object.h"

struct vrs_namer {
    const char *version; /* first for good; the rest holds only for that version */
    __typeof__(vrs_object_open) *open;
    __typeof__(vrs_object_lookup) *lookup;
    __typeof__(vrs_object_close) *close;
};

VRS_API const struct vrs_namer *vrs_hook_namer(void);

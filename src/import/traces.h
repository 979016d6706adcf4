/* What the command needs of a vrs_traces, beyond the public calls. */
#pragma once

#include "base/progress.h"

#include <vramscope/trace.h>

static inline void vrs_traces_close_at(vrs_traces **traces)
{
    vrs_traces_close(*traces);
}

/* Begins a progress line over the files, which `traces` keeps up from then on. */
struct vrs_progress *vrs_traces_show_progress(vrs_traces *traces, const char *verb);

/* Whether `path` is one of the files, under any name. An output must not replace one. */
bool vrs_traces_include(const vrs_traces *traces, const char *path);

/* How many traces may be read at once: 1 if any is imported, since those may share state. */
size_t vrs_traces_independent_count(const vrs_traces *traces);

/* From now on, any file that cannot be read is left out with a warning. */
void vrs_traces_tolerate(vrs_traces *traces);

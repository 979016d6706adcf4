/* What the command needs of a vrs_traces, beyond the public calls. */
#pragma once

#include "base/progress.h"

#include <vramscope/trace.h>

static inline void vrs_traces_close_at(vrs_traces **traces)
{
    vrs_traces_close(*traces);
}

/* Some of the inputs' processes. Each field is -1 for any. */
struct vrs_selection {
    int64_t rank, pid;
};

#define VRS_ALL_PROCESSES ((struct vrs_selection){-1, -1})

static inline bool vrs_selects_all(struct vrs_selection selection)
{
    return selection.rank < 0 && selection.pid < 0;
}

bool vrs_selects(struct vrs_selection selection, const vrs_process_info *process);

/* The error for inputs that have no such process. */
vrs_status vrs_nothing_selected(struct vrs_selection selection);

/* As vrs_traces_open. vrs_traces_next then passes over the other processes, and fails at the end if
 * that was all of them. */
vrs_status vrs_traces_open_selected(const char *const *paths, size_t count,
                                    struct vrs_selection selection, vrs_traces **out);

/* Begins a progress line over the files, which `traces` keeps up from then on. */
struct vrs_progress *vrs_traces_show_progress(vrs_traces *traces, const char *verb);

/* Whether `path` is one of the files, under any name. An output must not replace one. */
bool vrs_traces_include(const vrs_traces *traces, const char *path);

/* How many traces may be read at once: 1 if any is imported, since those may share state. */
size_t vrs_traces_independent_count(const vrs_traces *traces);

/* From now on, any file that cannot be read is left out with a warning. */
void vrs_traces_tolerate(vrs_traces *traces);

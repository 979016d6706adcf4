/* What an exporter is given. A new format is a file, and a line in the table in export.c. */
#pragma once

#include "analysis/names.h"
#include "base/error.h"
#include "export/export.h"
#include "output/output.h"
#include "pass/playback.h"

struct vrs_export {
    struct vrs_visitor visitor;
    const struct vrs_export_options *options;
    struct vrs_output output;
    void *state;
    size_t processes;     /* that were chosen so far, the present one included */
    bool has_chosen_part; /* one of those has the device and the space that were chosen */
    bool has_content;     /* the exporter sets it; without it there is an error, and no file */
};

extern const struct vrs_exporter vrs_perfetto_exporter, vrs_pprof_exporter, vrs_folded_exporter,
    vrs_sqlite_exporter, vrs_torch_snapshot_exporter;

bool vrs_export_takes_memory(const struct vrs_export *export,
                             const struct vrs_memory_report *memory);
bool vrs_export_takes_work(const struct vrs_export *export, const vrs_trace *trace,
                           const vrs_activity_event *work);

/* Tells the user something that the file itself does not show. */
VRS_PRINTF(2) void vrs_export_note(const struct vrs_export *export, const char *format, ...);

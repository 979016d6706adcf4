/* Writes traces in the formats of other tools. */
#pragma once

#include "base/progress.h"

#include <vramscope/trace.h>

/* What a site weighs in a profile. */
enum vrs_measure {
    VRS_MEASURE_PEAK,
    VRS_MEASURE_OUTSTANDING,
    VRS_MEASURE_TOTAL,
    VRS_MEASURE_COUNT,
};

const char *vrs_measure_name(enum vrs_measure measure);

struct vrs_export_options {
    const struct vrs_exporter *exporter;
    const char *path;      /* "-" for stdout */
    int64_t device, space; /* each is -1 for any */
    enum vrs_measure measure;
    bool counts_blocks; /* rather than bytes */
    bool all_frames;
    struct vrs_progress *progress; /* may be NULL */
    void (*say)(const char *line); /* for warnings and notes */
};

struct vrs_export;
struct vrs_findings;

struct vrs_exporter {
    const char *name;
    const char *suffixes[3]; /* of the file names that imply it */
    const char *needs;       /* what an input must have for it */
    const char *opener[2];   /* how to open the result: the words before and after its path */
    bool is_text, needs_file, has_measure;

    size_t state_bytes; /* an export's `state` starts as so many zeros */
    vrs_status (*add_process)(struct vrs_export *export, const struct vrs_findings *findings);
    /* These may be NULL. The first is called only if all went well, and the second always. */
    vrs_status (*finish)(struct vrs_export *export);
    void (*deinit)(struct vrs_export *export);
};

/* Ends with NULL. */
extern const struct vrs_exporter *const vrs_exporters[];

/* The one that the name's suffix implies, or NULL. */
const struct vrs_exporter *vrs_exporter_for_path(const char *path);

/* Sets `*is_file` if the result is a file that can be opened by its path. */
vrs_status vrs_export_traces(vrs_traces *traces, const struct vrs_export_options *options,
                             bool *is_file);

/* From the files of one run of another tool to its processes' traces. */
#pragma once

#include "import/importer.h"

enum {
    VRS_MAX_IMPORTED_PROCESSES = 4096 /* in one run's files */
};

typedef VRS_ARRAY(vrs_trace *) vrs_trace_list;

/* Fills an empty list with the traces, which the caller closes. After an error there are none. */
vrs_status vrs_import_run(const struct vrs_importer *importer, struct vrs_infile *files,
                          size_t count, vrs_trace_list *out);

/* Closes the traces, and leaves the list empty. */
void vrs_trace_list_deinit(vrs_trace_list *list);

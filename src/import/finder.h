/* From the paths that a user names to runs: files that are read together, and their format. */
#pragma once

#include "import/importer.h"
#include "trace/inputs.h"

struct vrs_found {
    const char *path;
    bool was_named;                      /* by the user, rather than found in a folder */
    const struct vrs_importer *importer; /* NULL for a trace of our own */
    struct vrs_infile open_file;         /* kept if it could not be opened again, or not cheaply */
    size_t run;                          /* the index of its run's first file */
};

/* A file in a folder that no importer was sure of. */
struct vrs_passed_over {
    const char *path;
    bool is_a_profile;
};

/* A zeroed one has found nothing. */
struct vrs_finder {
    VRS_ARRAY(struct vrs_found) files; /* those of one run are neighbours */
    size_t run_count;
    VRS_ARRAY(struct vrs_passed_over) passed_over;
    VRS_ARRAY(const char *) warnings;
    struct vrs_inputs inputs;
};

void vrs_finder_deinit(struct vrs_finder *finder);

vrs_status vrs_finder_find(struct vrs_finder *finder, const char *const *paths, size_t count);

/* Turns the last error, which was about a file in a folder, into a warning. */
vrs_status vrs_finder_leave_out(struct vrs_finder *finder);

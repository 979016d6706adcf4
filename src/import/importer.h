/* What turns another tool's files into traces. A new format is a file, and a line in formats.c. */
#pragma once

#include "import/builder.h"
#include "input/infile.h"

/* One run's files on their way in. */
struct vrs_import {
    const char *format; /* the importer's name, unless it knows a closer one */
    const char *path;   /* of the first file */
    VRS_ARRAY(struct vrs_builder *) processes;
    struct vrs_map by_pid;
    bool has_too_many;
};

/* The builder of a process, made on first use; `pid` is -1 if the source does not say. A run with
 * no events still needs one. NULL when out of memory. */
struct vrs_builder *vrs_import_process(struct vrs_import *import, int64_t pid);

/* Likewise, but always a new one, for files that turn out to be of several runs. */
struct vrs_builder *vrs_import_another_process(struct vrs_import *import, int64_t pid);

enum vrs_likeness {
    VRS_UNLIKE,
    /* Worth reading if the user named the file and no importer is sure, if only for the error.
     * In a folder, it is passed over. */
    VRS_MAYBE,
    VRS_SURELY,
};

struct vrs_importer {
    const char *name; /* a report's "format" */
    /* Judges by the window, or for a database by its tables. It leaves `at` where it is. */
    enum vrs_likeness (*recognise)(struct vrs_infile *file);
    /* NULL if each file is a run. Else it gives the length of the part of a path that the files of
     * one run share. */
    size_t (*run_prefix)(const char *path);
    /* An error begins with the file's path, and names the cause, the place and the remedy. */
    vrs_status (*read)(struct vrs_import *import, struct vrs_infile *files, size_t count);
};

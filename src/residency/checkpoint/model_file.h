/* Opening one of a model's files, and telling it from what a failed download leaves instead. */
#pragma once

#include "base/common.h"

#include <stdio.h>
#include <vramscope/status.h>

struct vrs_model_file {
    const char *path;
    FILE *stream; /* at the start */
    uint64_t bytes;
    char head[256]; /* its first bytes, and then zeros */
};

/* `path` is not copied. Call vrs_model_file_deinit whatever this returns. */
vrs_status vrs_model_file_init(struct vrs_model_file *file, const char *path);
void vrs_model_file_deinit(struct vrs_model_file *file);

/* The error for a file that is shorter than its header says. */
vrs_status vrs_model_file_cut_short(const struct vrs_model_file *file, const char *what,
                                    uint64_t needed_bytes);

/* True of a link that leads nowhere too. */
bool vrs_path_exists(const char *path);
bool vrs_is_folder(const char *path);

/* A downloader's partial file for the folder that holds `path`; NULL if there is none. Free it. */
char *vrs_find_partial_download(const char *path);

/* Reading a model from one of its files, which may lead to others. */
#pragma once

#include "residency/checkpoint/checkpoint.h"

/* What a name such as "model-00002-of-00004.gguf" says. */
struct vrs_numbered_name {
    int stem_length, width; /* of "model-" with its folder, and of the number after it */
    unsigned long number, count;
    const char *tail; /* "-of-00004.gguf" */
};

bool vrs_parse_numbered_name(const char *path, struct vrs_numbered_name *out);

/* `path` must last as long as the checkpoint. */
vrs_status vrs_read_model_file(vrs_checkpoint *checkpoint, const char *path);

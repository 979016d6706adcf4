/* The grammar of roctracer's lines. */
#pragma once

#include "import/rocm.h"

enum vrs_roctracer_kind {
    VRS_ROCTRACER_OTHER,     /* the preamble, or the program's own output */
    VRS_ROCTRACER_BROKEN,    /* begins like a record, but is not one */
    VRS_ROCTRACER_CALL,      /* BEGIN:END PID:TID FUNCTION(ARGUMENTS) kernel=NAME :ID */
    VRS_ROCTRACER_OPERATION, /* BEGIN:END AGENT:QUEUE NAME:ID:PID */
    VRS_ROCTRACER_HSA_COPY,  /* BEGIN:END async-copy:ID:PID */
    VRS_ROCTRACER_ROCTX,     /* TIME PID:TID OPERATION:RANGE:"MESSAGE" */
};

struct vrs_roctracer_line {
    enum vrs_roctracer_kind kind;
    int64_t pid; /* -1 if the line does not say */
    uint64_t start_ns, end_ns, thread, agent, queue;
    uint64_t id; /* a correlation id, or a range's; 0 if the line has none */
    uint64_t roctx_operation, result;
    bool has_result;
    char *name, *arguments, *kernel;
};

/* Cuts `text` into the line's strings. */
struct vrs_roctracer_line vrs_roctracer_parse(char *text);

/* Cuts up a call's `arguments`, and adds them and its kernel. */
void vrs_roctracer_arguments(const struct vrs_roctracer_line *line, struct vrs_builder *builder,
                             struct vrs_rocm_arguments *out);

/* The value of a member in the text of an argument that is a struct, or NULL. */
const char *vrs_roctracer_member(const char *text, const char *name);

/* What the formats of AMD's profilers share. */
#pragma once

#include "import/builder.h"

#define VRS_ROCM_RUNTIME "hip"

/* From any spelling: "MEMORY_COPY_HOST_TO_DEVICE", "CopyHostToDevice", "hipMemcpyHtoDAsync". */
vrs_direction vrs_rocm_direction(const char *name);

/* The API that a function belongs to: "hip", "hsa", "rccl", or else "rocm". */
const char *vrs_rocm_api(const char *function);

/* One call's arguments, typed by their text. A zeroed one is empty. */
struct vrs_rocm_arguments {
    size_t count;
    uint64_t values[VRS_CALL_MAX_ARGS];
    char parameters[VRS_CALL_MAX_ARGS * 64]; /* as in vrs_function_info */
};

/* `value` is as the profilers print it. A dim3 becomes NAME.x, NAME.y and NAME.z; any other struct,
 * an enum's name and a string stay text. `c_type` is NULL if the source has none. An argument that
 * a call event has no room for is dropped. */
void vrs_rocm_add_argument(struct vrs_rocm_arguments *arguments, struct vrs_builder *builder,
                           const char *c_type, const char *name, const char *value);

/* Adds an argument that is text whatever it looks like, such as "kernel", a launch's kernel. */
void vrs_rocm_add_text(struct vrs_rocm_arguments *arguments, struct vrs_builder *builder,
                       const char *name, const char *text);

/* The first argument that is a number and has one of `names`, which spaces separate; else NULL. */
const uint64_t *vrs_rocm_argument(const struct vrs_rocm_arguments *arguments, const char *names);

/* Likewise, but its value, or 0. */
uint64_t vrs_rocm_number(const struct vrs_rocm_arguments *arguments, const char *names);

/* Sets the call's function, arguments and stream. */
void vrs_rocm_describe_call(struct vrs_builder *builder, const char *function,
                            const struct vrs_rocm_arguments *arguments, vrs_call_event *call);

/* Sets the bytes, source and destination of a copy or memset from the call that asked for it. */
void vrs_rocm_describe_transfer(const char *function, const struct vrs_rocm_arguments *arguments,
                                vrs_activity_event *transfer);

/* A free names no device, so one of an unknown block has no heap to be an event of. */
void vrs_rocm_warn_of_frees(struct vrs_builder *builder, uint64_t unknown_frees);

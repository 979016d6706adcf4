/* The OpenCL back end is a loader layer: the loader routes every call through it, also those of a
 * program that opened the loader with dlopen. This is what its files share. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include "support.h"

#define RUNTIME_NAME "opencl"

/* The next layer, or the driver. Our own calls go here too, so that they are never recorded. */
extern cl_icd_dispatch next;
extern bool memory_only;

/* Sends the next layer's query for a fixed-size value; gives 0 if it fails. */
#define QUERY(type, function, object, name)                       \
    ({                                                            \
        type value_ = 0;                                          \
        next.function(object, name, sizeof(type), &value_, NULL); \
        value_;                                                   \
    })

/* Each puts its wrappers into the layer's table. */
void install_memory(cl_icd_dispatch *table);
void install_svm(cl_icd_dispatch *table);
void install_queues(cl_icd_dispatch *table);
void install_commands(cl_icd_dispatch *table);

/* The object that a sub-buffer or an image is a view of, and which is the block; else `handle`. */
cl_mem block_behind(cl_mem handle);

/* A program reaches pinned memory by mapping a buffer, so these tell a copy's host end. */
void note_mapping(cl_mem handle, const void *pointer, uint64_t bytes);
void note_unmapping(cl_mem handle, const void *pointer);

/* At exit: records as freed the buffers that the program released and the driver still holds. */
void end_released_buffers(void);

/* The same for shared virtual memory whose free is still in a queue. */
void end_queued_svm_frees(void);

/* Answers a clGet*Info query with a value of ours, by OpenCL's rules. */
cl_int answer_query(const void *value, size_t size, size_t room, void *out, size_t *size_out);

void probe_opencl(vrs_finding_fn *say);

/* At exit, if the layer was never loaded: says so if the program did use OpenCL. */
void explain_if_bypassed(void);

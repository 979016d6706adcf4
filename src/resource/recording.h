/*
 * How resources show in a recording. A sub-allocator is a heap, and so is the bottom of a stack
 * unless it is a runtime's, whose back end sees it. Adaptors show only if they refuse something.
 */
#pragma once

#include "resource/resource.h"

#include <vramscope/adaptors.h>

void vrs_recording_begin(vrs_resource *resource, bool suballocates);
void vrs_recording_end(vrs_resource *resource);

vrs_status vrs_recording_allocate(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                  void **out);

/* vrs_allocate for a caller that answers for the failure itself. */
vrs_status vrs_allocate_quietly(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                void **out);

/* Records that such a try failed, and runs the callback as a request apart. */
bool vrs_recording_call_back(vrs_resource *resource, vrs_failure_fn *callback, void *context,
                             size_t bytes, vrs_stream stream);

/*
 * How resources show in a recording. A sub-allocator is a heap, and so is the bottom of a stack
 * unless it is a runtime's, whose back end sees it. Adaptors show only if they refuse something.
 */
#pragma once

#include "resource/resource.h"

void vrs_recording_begin(vrs_resource *resource, bool suballocates);
void vrs_recording_end(vrs_resource *resource);

vrs_status vrs_recording_allocate(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                  void **out);

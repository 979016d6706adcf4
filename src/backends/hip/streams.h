/* Each stream's device, and the captures in progress. */
#pragma once

#include "common.h"

/* It rises only while the back end's thread is paused. */
extern atomic_uint capture_count;

/* -1 when there is no device. */
int device_of_stream(const void *stream);

/* False if work for the stream would be captured into a graph, or refused. */
bool is_running_work(void *stream);

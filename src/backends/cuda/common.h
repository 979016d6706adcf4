/*
 * The CUDA back end. The driver loads it at cuInit, and it then hears of the program's calls
 * through CUPTI. This is what its files share.
 *
 * No CUDA function may be called inside a callback. What has to be asked of the driver is asked
 * by the back end's own thread, in service.c.
 */
#pragma once

#include "support.h"

#include <cupti.h>

#define RUNTIME_NAME "cuda"
#define DRIVER_LIBRARY "libcuda.so.1"

extern bool memory_only;

/* From injection on, in the process that was injected. CUDA does not work in a forked child. */
extern atomic_bool is_listening;

/* Sets a member of a table of functions to the library's function of a name, and gives it. */
#define BIND(library, member, name) ((member) = (__typeof__(member))dlsym(library, name))

void probe_cuda(vrs_finding_fn *say);

/* What can be recorded on this machine, and what stands in the way. */
#pragma once

#include "launch/backends.h"

#include <stdio.h>

/* Everything, for `vramscope doctor`. Returns whether any back end can record here. */
bool vrs_diagnose_machine(const struct vrs_backends *backends, FILE *out);

/* After a run that recorded nothing: the likely reasons. */
void vrs_diagnose_empty_run(const struct vrs_backends *backends, FILE *out);

/* Only the problems that keep a back end's runtime from working. */
void vrs_diagnose_backends(const struct vrs_backends *backends, FILE *out);

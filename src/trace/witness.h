/* A killed process cannot say when it died, or of what, so its parent writes that into its trace.
 * It is what tells the rank that failed from those that the launcher then stopped. */
#pragma once

#include "base/common.h"

#include <sys/types.h>
#include <vramscope/trace.h>

/* For a child that has just been waited for. Does nothing unless a signal ended it and it has a
 * trace in `folder`. Safe in a signal handler; changes errno. */
void vrs_witness_death(const char *folder, pid_t child, int wait_status);

/* Fills in the signal and its time from the gauge of the ending, once the start is known. */
void vrs_read_death(uint64_t gauge, vrs_process_info *process);

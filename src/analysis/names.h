/* What to call the things in a report. Each phrase is a temporary: use it within the statement. */
#pragma once

#include "analysis/report.h"

#include <stdio.h>

struct vrs_phrase {
    char text[512];
};

struct vrs_phrase vrs_process_phrase(const struct vrs_process_report *process);
struct vrs_phrase vrs_device_phrase(const char *runtime, const vrs_device_info *device);
struct vrs_phrase vrs_memory_phrase(const struct vrs_memory_report *memory);

/* "step (3 times)" */
struct vrs_phrase vrs_range_phrase(const char *name, uint64_t entries);

/* A long C++ name gives up its arguments before its own last part: "pool<...>::grow(...)". */
struct vrs_phrase vrs_function_phrase(const char *name);

/* "blur (filter.c:42)", "av_frame_get (libavutil.so.57+0x2f1c4)" or "ffmpeg+0x1a2b" */
struct vrs_phrase vrs_frame_phrase(const vrs_frame *frame);

/* What follows a stack's first frame: ", calling Linear.forward", or nothing. */
struct vrs_phrase vrs_folded_phrase(const vrs_stack *stack);

/* A stack in one frame: the innermost that has a name. NULL for an empty stack. */
const vrs_frame *vrs_headline_frame(const vrs_stack *stack);
struct vrs_phrase vrs_stack_phrase(const vrs_stack *stack);

bool vrs_sites_have_stacks(const struct vrs_sites *sites);

/* Either may be NULL. */
bool vrs_frames_read_alike(const vrs_frame *a, const vrs_frame *b);

/* A size without its sign, "about" one if it is estimated, or "unknown". */
struct vrs_phrase vrs_figure_phrase(struct vrs_observed figure);

/* The same for the peak of allocated bytes, which an opaque pool makes "at least" a size. */
struct vrs_phrase vrs_peak_phrase(const struct vrs_memory_report *memory);

/* A whole number from 0 to 100. */
int vrs_percent(uint64_t part, uint64_t whole);

/* What to call the blocks that are live when the trace ends: only after a clean exit, a leak. */
const char *vrs_leftover_words(const struct vrs_process_report *process);

/* What the pools that we can see into hold beyond their blocks when the trace ends; 0 if that is
 * not known. */
uint64_t vrs_final_cached_bytes(const struct vrs_memory_report *memory);

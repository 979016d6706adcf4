/* The parts of the JSON report that other JSON holds too. */
#pragma once

#include "analysis/report.h"
#include "output/json.h"

void vrs_write_report(struct vrs_json *json, const char *key, const struct vrs_report *report);

/* These write keys into an object that is open. */
void vrs_write_frame_fields(struct vrs_json *json, const vrs_frame *frame);
void vrs_write_stack_notes(struct vrs_json *json, const vrs_stack *stack);

/* The keys by which every schema names a process, and a memory. */
void vrs_write_process_names(struct vrs_json *json, const vrs_process_info *info);
void vrs_write_memory_names(struct vrs_json *json, const struct vrs_memory_report *memory);

/* `stack`, and the keys that stand beside every stack. */
void vrs_write_stack(struct vrs_json *json, const vrs_stack *stack);

void vrs_write_texts(struct vrs_json *json, const char *key, const char *const *texts,
                     size_t count);

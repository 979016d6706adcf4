/* Turns a trace's stacks into the report's: symbols added, the frames that are not the user's
 * folded away, and stacks that then read alike made one. */
#pragma once

#include "analysis/packages.h"
#include "analysis/report.h"
#include "trace/model.h"

struct vrs_stack_book {
    vrs_trace *trace;
    struct vrs_arena *arena; /* the report's */
    bool all_frames;
    struct vrs_map by_id, by_content, frames, texts;
    struct vrs_packages packages;
    bool out_of_memory;
};

void vrs_stack_book_deinit(struct vrs_stack_book *book);

/* Never NULL. Stacks that read alike are the same pointer. */
const vrs_stack *vrs_stack_book_get(struct vrs_stack_book *book, vrs_id stack);

/* A copy in the report's arena, made once for each text. NULL stays NULL. */
const char *vrs_stack_book_text(struct vrs_stack_book *book, const char *text);

/* Orders equal sites by their code, so that a report is the same every time. */
int vrs_compare_stacks(const vrs_stack *left, const vrs_stack *right);

/* Merges the entries that have the same stack, drops those with fewer than `min_blocks` blocks, and
 * sorts the rest into the report's arena. `entries` is left in disorder. */
struct vrs_sites vrs_sites_merge(struct vrs_stack_book *book, struct vrs_site *entries,
                                 size_t count, uint64_t min_blocks);

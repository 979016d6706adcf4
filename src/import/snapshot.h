/*
 * A PyTorch memory snapshot on its way in. It holds the allocator's final state, and perhaps the
 * latest part of its history. What was live when that part began has to be worked out from both.
 */
#pragma once

#include "import/importer.h"
#include "input/pickle.h"

enum vrs_snapshot_action {
    VRS_SNAPSHOT_TAKE,
    VRS_SNAPSHOT_GIVE,
    VRS_SNAPSHOT_ASK_TO_GIVE, /* the block lives on until other streams are done with it */
    VRS_SNAPSHOT_FAIL,
};

enum {
    VRS_SNAPSHOT_LABELS = 2 /* user_metadata and compile_context */
};

#define VRS_SNAPSHOT_MAX_TIME_US (INT64_MAX / 1000)

/* An entry of the history, or a segment or live block of the final state. */
struct vrs_snapshot_entry {
    uint64_t address; /* for a failure, the device's free bytes */
    uint64_t bytes, stream, time_us;
    vrs_value frames, labels[VRS_SNAPSHOT_LABELS];
    uint8_t action;
    bool is_segment : 1;
    bool is_mapped : 1;     /* part of an expandable segment */
    bool may_be_mapped : 1; /* the file is too old to say */
    bool is_rounded : 1;
    bool has_address : 1;
};

typedef VRS_ARRAY(struct vrs_snapshot_entry) vrs_snapshot_entries;

/* What one allocator did on one device, or in pinned memory. */
struct vrs_snapshot_book {
    vrs_snapshot_entries history, final;
    uint64_t private_cache_bytes;
};

/* The handles of the texts that the format gives a meaning to. */
struct vrs_snapshot_words {
    vrs_value action, addr, address, blocks, compile_context, device, device_free, filename, frames,
        history, inactive, is_expandable, line, name, real_size, requested_size, segment_pool_id,
        size, stage, state, stream, time_us, total_size, user_metadata;
};

struct vrs_torch_snapshot {
    struct vrs_pickle pickle;
    struct vrs_snapshot_words words;
    struct vrs_builder *builder;
    /* The first failure. After it the pickle looks empty, so every walk comes to a quick end. */
    vrs_status status;

    VRS_ARRAY(struct vrs_snapshot_book) devices;
    struct vrs_snapshot_book pinned;
    struct vrs_values annotations;
    uint64_t first_us, last_us; /* of all the history; 0 if it has no times */

    struct vrs_map frames_by_value, frames_by_content, stacks;
    uint64_t last_number, last_range;
    bool has_holes, has_tail;
    uint64_t charged_to_frees_bytes, allocations_without_stack;
};

/* Both are false once anything has failed. */
bool vrs_snapshot_spend(struct vrs_torch_snapshot *snapshot, uint64_t effort);
bool vrs_snapshot_fits(struct vrs_torch_snapshot *snapshot, bool had_memory);

/* The items of a list or dict, paid for. */
struct vrs_values vrs_snapshot_list(struct vrs_torch_snapshot *snapshot, vrs_value list);
struct vrs_values vrs_snapshot_dict(struct vrs_torch_snapshot *snapshot, vrs_value dict);

/* Looks up a key that is not among the words. */
vrs_value vrs_snapshot_get(const struct vrs_torch_snapshot *snapshot, struct vrs_values dict,
                           const char *key);

/* Fills the books from the pickle. */
void vrs_snapshot_read_books(struct vrs_torch_snapshot *snapshot);

/* Cuts expandable segments into pieces that are only ever mapped and unmapped whole. */
void vrs_snapshot_cut_pieces(struct vrs_torch_snapshot *snapshot, struct vrs_snapshot_book *book);

/* Gives the builder a book's events. `device` is 0 for pinned memory. */
void vrs_snapshot_replay(struct vrs_torch_snapshot *snapshot, const struct vrs_snapshot_book *book,
                         vrs_id heap, vrs_id device);

vrs_id vrs_snapshot_stack(struct vrs_torch_snapshot *snapshot, vrs_value frames);

static inline void vrs_snapshot_emit(struct vrs_torch_snapshot *snapshot, const vrs_event *event)
{
    if (snapshot->status == VRS_OK)
        snapshot->status = vrs_build_event(snapshot->builder, event);
}

/* Returns the range's id, or 0 if `name` is no name. Ending 0 does nothing. */
uint64_t vrs_snapshot_begin_range(struct vrs_torch_snapshot *snapshot, vrs_value name,
                                  uint64_t time_ns);
void vrs_snapshot_end_range(struct vrs_torch_snapshot *snapshot, uint64_t range, uint64_t time_ns);

/* The beginnings, or else the ends, of the ranges from record_function. */
void vrs_snapshot_annotate(struct vrs_torch_snapshot *snapshot, vrs_event_type type);

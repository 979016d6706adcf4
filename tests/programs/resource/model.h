/*
 * A model of what the public headers promise about sub-allocators, which knows nothing of how they
 * work. The first broken promise ends the program, with the run's name and seed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <vramscope/resource.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

extern char run_name[200];

_Noreturn void broken(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define EXPECT(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))
#define EXPECT_OK(call) EXPECT((call) == VRS_OK, "%s: %s", #call, vrs_last_error())
#define EXPECT_EQUAL(seen, wanted)                                                  \
    EXPECT((size_t)(seen) == (wanted), "%s is %zu, not %zu", #seen, (size_t)(seen), \
           (size_t)(wanted))

static inline size_t random_below(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (*state >> 24) % bound;
}

static inline size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* ---- model_faults.c: makes the calling thread's nth call of one kind fail ------------------- */

enum fault_kind {
    FAULT_NONE,
    FAULT_UPSTREAM,
    FAULT_EVENT,
    FAULT_MALLOC
};

extern _Thread_local struct faults {
    enum fault_kind kind;
    size_t calls_left;
    bool persists; /* every later call fails too */
    bool events_failed;
    size_t injected; /* so far */
} faults;

bool fault_strikes(enum fault_kind kind);

/* If no event could be recorded for a free, nothing can tell later when that stream is done. */
static inline bool events_were_lost(void)
{
    return faults.persists && faults.events_failed;
}

/* The blocks of malloc that are live. Always 0 under a sanitizer, which looks for leaks itself. */
size_t host_blocks(void);

/* ---- model_device.c: a double of a device, with fake addresses and streams ------------------ */

enum {
    STREAMS = 128, /* the first is the NULL stream */
    MAX_BLOCKS = 512,
};

enum layout {
    LAYOUT_ADJACENT,
    LAYOUT_DESCENDING,
    LAYOUT_SPACED,
    LAYOUT_MISALIGNED,
    LAYOUT_COUNT
};

struct device_options {
    enum layout layout;
    size_t capacity_bytes;
    bool has_no_streams;
    bool shares_handle; /* one handle means several streams, as CUDA's per-thread default does */
};

/* For each stream, how much of its work is known to come earlier. */
struct clock {
    uint32_t ticks[STREAMS];
};

struct block {
    uintptr_t start;
    size_t bytes;
    size_t rounded_bytes; /* as the subject should count it */
    struct clock ready;   /* where its stream was when it was allocated */
};

struct device_facts {
    size_t held_bytes, segments, idle_segments, events, refusals;
    size_t largest_gap_bytes; /* within a segment, between live blocks */
};

vrs_resource *device_create(struct device_options options);
struct device_facts device_facts(void);

/* While it is closed, it gives no more segments. */
void device_set_closed(bool is_closed);

/* The handle with which the calling thread now names that stream. */
vrs_stream device_stream(size_t stream);

/* Its work is still running, but its handle must not be used again. */
void device_destroy_stream(size_t stream);

/* A block is in the hands of the program between these two. The first checks its place and order.
 */
void device_begin_block(struct block *block, size_t stream);
void device_end_block(const struct block *block, size_t stream);

/* All work ends, and the program forgets its blocks. */
void device_abandon_blocks(void);

/* ---- model_subjects.c: the stacks of resources that are tested ------------------------------ */

enum layer {
    LAYER_NONE,
    LAYER_POOL,
    LAYER_ARENA,
    LAYER_FIXED_SIZE,
    LAYER_BINNING,
    LAYER_TRACKING,
    LAYER_STATISTICS,
    LAYER_LIMITING,
    LAYER_ALIGNED,
    LAYER_THREAD_SAFE,
    LAYER_TRIM_ON_FAILURE,
};

enum {
    MAX_LAYERS = 6
};

struct subject {
    const char *name;
    enum layer layers[MAX_LAYERS]; /* from the bottom up */
    size_t initial_bytes, max_bytes;
};

extern const struct subject subjects[];
extern const size_t subject_count;

/* Takes over the reference to `upstream`, even if it fails. */
vrs_status subject_create(const struct subject *subject, vrs_resource *upstream,
                          vrs_resource **out);

bool subject_has(const struct subject *subject, enum layer layer);

/* Whether it is one sub-allocator right on the device, so that the model knows all its figures. */
bool subject_is_plain(const struct subject *subject);

size_t subject_draw_bytes(const struct subject *subject, uint64_t *random);
size_t subject_round(const struct subject *subject, size_t bytes);
size_t subject_alignment(const struct subject *subject, size_t bytes);

/* Compares the figures of the adaptors above the top sub-allocator with the live blocks. */
void subject_check_adaptors(const struct subject *subject, vrs_resource *top,
                            const struct block *blocks, size_t count);

/* ---- model_run.c: a program that uses one subject ------------------------------------------- */

struct run {
    const struct subject *subject;
    struct device_options device;
    size_t stream_count; /* in use at one time */
    uint64_t random;

    vrs_resource *resource;
    size_t first_stream; /* those between the NULL stream and this one have been destroyed */
    size_t block_count;
    struct block blocks[MAX_BLOCKS];
};

/* Fill in the first group of fields beforehand. False if a fault kept the subject from being made.
 */
bool run_begin(struct run *run);
bool run_allocate(struct run *run, size_t bytes);
void run_steps(struct run *run, size_t count);
void run_free_all(struct run *run);
void run_check_coalesced(struct run *run);
void run_trim(struct run *run, size_t keep_bytes);
void run_end(struct run *run);

/* ---- model_threads.c ------------------------------------------------------------------------ */

void run_threads_on_device(const struct subject *subject, uint64_t seed);
void run_threads_on_host(const struct subject *subject, uint64_t seed);

/* The stacks of resources that the model tests, and what their options lead it to expect. */
#include "model.h"

#include <vramscope/adaptors.h>
#include <vramscope/suballocators.h>
#include <vramscope/tracking.h>

enum {
    FIXED_BLOCK_BYTES = 1000,
    WIDE_ALIGNMENT = 4096,
    WIDE_THRESHOLD_BYTES = 2048,
};

static const size_t bins[] = {4096, 300, 65536, 256, 10000};

const struct subject subjects[] = {
    {"pool", {LAYER_POOL}},
    {"capped-pool", {LAYER_POOL}, 100 * KIB + 1, 3 * MIB + 7},
    {"arena", {LAYER_ARENA}},
    {"capped-arena", {LAYER_ARENA}, 100 * KIB + 1, 3 * MIB + 7},
    {"fixed-size", {LAYER_FIXED_SIZE}},
    {"binning", {LAYER_BINNING}},
    {"binning-on-pool", {LAYER_POOL, LAYER_BINNING, LAYER_TRACKING}},
    {"pool-on-arena", {LAYER_ARENA, LAYER_THREAD_SAFE, LAYER_POOL, LAYER_STATISTICS}},
    {"fixed-size-on-arena", {LAYER_ARENA, LAYER_TRACKING, LAYER_FIXED_SIZE, LAYER_LIMITING}},
    {"arena-on-pool", {LAYER_LIMITING, LAYER_POOL, LAYER_ARENA, LAYER_TRIM_ON_FAILURE}},
    {"adapted-pool",
     {LAYER_TRACKING, LAYER_POOL, LAYER_ALIGNED, LAYER_LIMITING, LAYER_STATISTICS, LAYER_TRACKING}},
};
const size_t subject_count = COUNT(subjects);

/* Tries again as long as trimming gives something back. */
static bool trim_on_failure(void *resource, size_t bytes, vrs_stream stream)
{
    (void)bytes, (void)stream;
    vrs_resource_usage before = {sizeof before}, after = before;
    return vrs_resource_get_usage(resource, &before) == VRS_OK &&
           vrs_resource_trim(resource, 0) == VRS_OK &&
           vrs_resource_get_usage(resource, &after) == VRS_OK &&
           after.cached_bytes < before.cached_bytes;
}

static vrs_status add_layer(const struct subject *subject, enum layer layer, vrs_resource *below,
                            vrs_resource **out)
{
    vrs_pool_options pool = {sizeof pool, NULL, subject->initial_bytes, subject->max_bytes};
    vrs_arena_options arena = {sizeof arena, NULL, subject->initial_bytes, subject->max_bytes,
                               64 * KIB};
    vrs_fixed_size_options fixed = {sizeof fixed, NULL, FIXED_BLOCK_BYTES, 7};
    vrs_binning_options binning = {sizeof binning, NULL, bins, COUNT(bins)};
    vrs_aligned_options aligned = {sizeof aligned, WIDE_THRESHOLD_BYTES};
    switch (layer) {
    case LAYER_POOL:
        return vrs_pool_create(below, &pool, out);
    case LAYER_ARENA:
        return vrs_arena_create(below, &arena, out);
    case LAYER_FIXED_SIZE:
        return vrs_fixed_size_create(below, &fixed, out);
    case LAYER_BINNING:
        return vrs_binning_create(below, &binning, out);
    case LAYER_TRACKING:
        return vrs_tracking_create(below, NULL, out);
    case LAYER_STATISTICS:
        return vrs_statistics_create(below, out);
    case LAYER_LIMITING:
        return vrs_limiting_create(below, SIZE_MAX, NULL, out);
    case LAYER_ALIGNED:
        return vrs_aligned_create(below, WIDE_ALIGNMENT, &aligned, out);
    case LAYER_THREAD_SAFE:
        return vrs_thread_safe_create(below, out);
    default:
        return vrs_failure_callback_create(below, trim_on_failure, below, out);
    }
}

static size_t layer_count(const struct subject *subject)
{
    size_t count = 0;
    while (count < MAX_LAYERS && subject->layers[count])
        count++;
    return count;
}

vrs_status subject_create(const struct subject *subject, vrs_resource *upstream, vrs_resource **out)
{
    vrs_status status = VRS_OK;
    *out = upstream;
    for (size_t i = 0; i < layer_count(subject) && status == VRS_OK; i++) {
        vrs_resource *below = *out;
        status = add_layer(subject, subject->layers[i], below, out);
        EXPECT((status == VRS_OK) == (*out != NULL), "status %d came with %p", status,
               (void *)*out);
        vrs_resource_release(below);
    }
    return status;
}

bool subject_has(const struct subject *subject, enum layer layer)
{
    for (size_t i = 0; i < MAX_LAYERS; i++)
        if (subject->layers[i] == layer)
            return true;
    return false;
}

bool subject_is_plain(const struct subject *subject)
{
    return layer_count(subject) == 1;
}

/* Many are on, or next to, a power of two, where size classes and bins meet. */
size_t subject_draw_bytes(const struct subject *subject, uint64_t *random)
{
    if (subject_has(subject, LAYER_FIXED_SIZE))
        return 1 + random_below(random, FIXED_BLOCK_BYTES);
    size_t bound = (size_t)64 << random_below(random, 14);
    return random_below(random, 4) ? 1 + random_below(random, bound)
                                   : bound - 1 + random_below(random, 3);
}

size_t subject_round(const struct subject *subject, size_t bytes)
{
    if (!subject_is_plain(subject))
        return bytes;
    if (subject_has(subject, LAYER_FIXED_SIZE))
        return round_up(FIXED_BLOCK_BYTES, VRS_ALIGNMENT);
    if (!subject_has(subject, LAYER_BINNING))
        return round_up(bytes, VRS_ALIGNMENT);
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < COUNT(bins); i++) {
        size_t bin = round_up(bins[i], VRS_ALIGNMENT);
        if (bin >= bytes && bin < best)
            best = bin;
    }
    return best == SIZE_MAX ? round_up(bytes, VRS_ALIGNMENT) : best;
}

size_t subject_alignment(const struct subject *subject, size_t bytes)
{
    return subject_has(subject, LAYER_ALIGNED) && bytes >= WIDE_THRESHOLD_BYTES ? WIDE_ALIGNMENT
                                                                                : VRS_ALIGNMENT;
}

void subject_check_adaptors(const struct subject *subject, vrs_resource *top,
                            const struct block *blocks, size_t count)
{
    size_t bytes = 0, rounded_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += blocks[i].bytes;
        rounded_bytes += round_up(blocks[i].bytes, VRS_ALIGNMENT);
    }
    vrs_statistics statistics = {sizeof statistics};
    for (size_t i = layer_count(subject); i--; top = vrs_resource_upstream(top)) {
        switch (subject->layers[i]) {
        case LAYER_TRACKING:
            EXPECT_EQUAL(vrs_tracking_allocated_bytes(top), bytes);
            EXPECT_EQUAL(vrs_tracking_misuse_count(top), 0);
            break;
        case LAYER_STATISTICS:
            EXPECT_OK(vrs_statistics_get(top, &statistics));
            EXPECT_EQUAL(statistics.bytes.value, bytes);
            EXPECT_EQUAL(statistics.blocks.value, count);
            break;
        case LAYER_LIMITING:
            EXPECT_EQUAL(vrs_limiting_used_bytes(top), rounded_bytes);
            break;
        default:
            return;
        }
    }
}

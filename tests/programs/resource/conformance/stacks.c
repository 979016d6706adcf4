/* The table of stacks. A new adaptor or sub-allocator is a layer here, and a few stacks. */
#include "suite.h"

#include <string.h>
#include <vramscope/adaptors.h>
#include <vramscope/suballocators.h>
#include <vramscope/tracking.h>

const char *const stacks[] = {
    "bare",
    "statistics",
    "logging",
    "limiting",
    "aligned",
    "failure_callback",
    "prefetch",
    "thread_safe",
    "callback",
    "thread_safe logging statistics failure_callback limiting prefetch aligned callback",
    "tracking",
    "tracking_stacks aligned tracking",
    "pool",
    "capped_pool",
    "arena",
    "fixed_size",
    "binning",
    "pool pool",
    "binning pool",
    "fixed_size arena",
    "arena aligned capped_pool",
    "prefetch aligned pool prefetch",
    "tracking_stacks failure_callback limiting binning statistics arena tracking",
    NULL,
};

static vrs_status logging(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_logging_create(upstream, "/dev/null", NULL, out);
}

static vrs_status limiting(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_limiting_create(upstream, 64 * MIB, NULL, out);
}

static vrs_status aligned(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_aligned_create(upstream, 4 * KIB, NULL, out);
}

static bool give_up(void *context, size_t bytes, vrs_stream stream)
{
    (void)context, (void)bytes, (void)stream;
    return false;
}

static vrs_status failure_callback(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_failure_callback_create(upstream, give_up, NULL, out);
}

static void *pass_allocate(void *upstream, size_t bytes, vrs_stream stream)
{
    void *block;
    vrs_allocate(upstream, bytes, stream, &block);
    return block;
}

static void pass_deallocate(void *upstream, void *block, size_t bytes, vrs_stream stream)
{
    vrs_deallocate(upstream, block, bytes, stream);
}

static vrs_status callback(vrs_resource *upstream, vrs_resource **out)
{
    vrs_callback_options options = {sizeof options, upstream, VRS_ALIGNMENT};
    return vrs_callback_resource_create(pass_allocate, pass_deallocate, upstream, &options, out);
}

static vrs_status tracking(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_tracking_create(upstream, NULL, out);
}

static vrs_status tracking_stacks(vrs_resource *upstream, vrs_resource **out)
{
    vrs_tracking_options options = {sizeof options, .captures_stacks = true};
    return vrs_tracking_create(upstream, &options, out);
}

static vrs_status pool(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_pool_create(upstream, NULL, out);
}

static vrs_status capped_pool(vrs_resource *upstream, vrs_resource **out)
{
    vrs_pool_options options = {sizeof options, .initial_bytes = MIB, .max_bytes = 32 * MIB};
    return vrs_pool_create(upstream, &options, out);
}

static vrs_status arena(vrs_resource *upstream, vrs_resource **out)
{
    return vrs_arena_create(upstream, NULL, out);
}

static vrs_status fixed_size(vrs_resource *upstream, vrs_resource **out)
{
    vrs_fixed_size_options options = {sizeof options, .block_bytes = SMALL_BYTES,
                                      .blocks_per_segment = 4};
    return vrs_fixed_size_create(upstream, &options, out);
}

static vrs_status binning(vrs_resource *upstream, vrs_resource **out)
{
    static const size_t bins[] = {4 * KIB, 256, SMALL_BYTES};
    vrs_binning_options options = {sizeof options, .bin_bytes = bins, .bin_count = COUNT(bins)};
    return vrs_binning_create(upstream, &options, out);
}

static void *spare_block;

static void *reuse_at_once(void *upstream, size_t bytes, vrs_stream stream)
{
    return spare_block ?: pass_allocate(upstream, bytes, stream);
}

static void keep_as_spare(void *upstream, void *block, size_t bytes, vrs_stream stream)
{
    (void)upstream, (void)bytes, (void)stream;
    spare_block = block;
}

/* It hands a block to another stream with no event. It is there to show that the suite notices. */
static vrs_status careless(vrs_resource *upstream, vrs_resource **out)
{
    vrs_callback_options options = {sizeof options, upstream};
    return vrs_callback_resource_create(reuse_at_once, keep_as_spare, upstream, &options, out);
}

static const struct layer {
    const char *name;
    vrs_status (*create)(vrs_resource *upstream, vrs_resource **out);
    bool keeps_cache;
} layers[] = {
    {"statistics", vrs_statistics_create},
    {"logging", logging},
    {"limiting", limiting},
    {"aligned", aligned},
    {"failure_callback", failure_callback},
    {"prefetch", vrs_prefetch_create},
    {"thread_safe", vrs_thread_safe_create},
    {"callback", callback},
    {"tracking", tracking},
    {"tracking_stacks", tracking_stacks},
    {"pool", pool, true},
    {"capped_pool", capped_pool, true},
    {"arena", arena, true},
    {"fixed_size", fixed_size, true},
    {"binning", binning, true},
    {"careless", careless},
};

static void add_layers(struct subject *subject, const char *names)
{
    size_t length = strcspn(names, " ");
    if (names[length])
        add_layers(subject, names + length + 1);
    for (const struct layer *layer = layers; layer < layers + COUNT(layers); layer++) {
        if (strlen(layer->name) != length || strncmp(layer->name, names, length) != 0)
            continue;
        vrs_resource *upstream = subject->resource;
        assert_ok(layer->create(upstream, &subject->resource));
        vrs_resource_release(upstream);
        subject->keeps_cache |= layer->keeps_cache;
        return;
    }
    fail_msg("no layer is called %.*s", (int)length, names);
}

void build_stack(struct subject *subject)
{
    subject->keeps_cache = subject->bottom->keeps_cache;
    subject->has_fixed_size = strstr(subject->stack, "fixed_size");
    if (strcmp(subject->stack, "bare") == 0) {
        subject->resource = vrs_resource_retain(subject->base);
        return;
    }
    assert_ok(vrs_limiting_create(subject->base, SIZE_MAX, NULL, &subject->witness));
    subject->resource = vrs_resource_retain(subject->witness);
    add_layers(subject, subject->stack);
}

/* A reservoir of one size for each bin. Larger blocks are each a segment, and are not cached. */
#include "base/map.h"
#include "resource/reservoir.h"

#include <vramscope/suballocators.h>

enum {
    USUAL_BIN_COUNT = 13, /* 256 B to 1 MiB */
    LEAST_STEP_BYTES = 64 << 10,
    MOST_STEP_BYTES = 64 << 20,
};

struct large_block {
    struct vrs_span span;
    size_t asked_bytes;
};

struct binning {
    vrs_resource *self;
    size_t count;
    size_t *bin_bytes; /* rounded, ascending */
    struct vrs_reservoir **bins;

    _Alignas(VRS_CACHE_LINE) struct vrs_spinlock lock; /* over the rest */
    struct vrs_map large_blocks;
    size_t large_bytes, large_held_bytes;
};

/* `count` if no bin is large enough. */
static size_t bin_for(const struct binning *binning, size_t bytes)
{
    size_t low = 0;
    for (size_t high = binning->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (binning->bin_bytes[middle] < bytes)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_large(struct binning *binning, struct large_block *block)
{
    VRS_HOLD_SPINLOCK(&binning->lock);
    if (!vrs_map_put(&binning->large_blocks, block->span.address, 0, (uintptr_t)block))
        return false;
    binning->large_bytes += block->span.bytes;
    binning->large_held_bytes += block->span.held_bytes;
    return true;
}

static struct large_block *remove_large(struct binning *binning, const void *ptr)
{
    VRS_HOLD_SPINLOCK(&binning->lock);
    struct large_block *block = (void *)vrs_map_take(&binning->large_blocks, (uintptr_t)ptr, 0);
    if (block) {
        binning->large_bytes -= block->span.bytes;
        binning->large_held_bytes -= block->span.held_bytes;
    }
    return block;
}

static void destroy_large(struct binning *binning, struct large_block *block, vrs_stream stream)
{
    vrs_deallocate_segment(binning->self, block->span.base, block->span.held_bytes, stream);
    free(block);
}

static vrs_status allocate_large(struct binning *binning, size_t bytes, vrs_stream stream,
                                 void **out)
{
    VRS_AUTO_FREE struct large_block *unused = VRS_NEW(struct large_block, .asked_bytes = bytes);
    if (!unused)
        return vrs_out_of_memory();
    vrs_status status =
        vrs_span_allocate(binning->self, vrs_round_up(bytes, VRS_ALIGNMENT), stream, &unused->span);
    if (status != VRS_OK)
        return status;
    struct large_block *block = vrs_take(unused);
    if (!add_large(binning, block)) {
        destroy_large(binning, block, stream);
        return vrs_out_of_memory();
    }
    *out = (void *)block->span.address;
    return VRS_OK;
}

static vrs_status allocate_in(struct binning *binning, size_t bin, size_t bytes, vrs_stream stream,
                              void **out)
{
    return bin < binning->count
               ? vrs_reservoir_allocate(binning->bins[bin], binning->bin_bytes[bin], bytes, stream,
                                        out)
               : allocate_large(binning, bytes, stream, out);
}

/* When the upstream has nothing for a bin, the others make room; then a larger block has to do. */
static VRS_NOINLINE vrs_status allocate_in_need(struct binning *binning, size_t bin, size_t bytes,
                                                vrs_stream stream, void **out)
{
    bool has_changed = false;
    for (size_t i = 0; i < binning->count; i++) {
        size_t returned_count = binning->bins[i]->returned_count;
        has_changed |= vrs_reservoir_trim(binning->bins[i], 0) != VRS_OK ||
                       binning->bins[i]->returned_count != returned_count;
    }
    vrs_status status =
        has_changed ? allocate_in(binning, bin, bytes, stream, out) : VRS_ERROR_OUT_OF_MEMORY;
    for (size_t i = bin + 1; i < binning->count && !*out; i++) {
        struct vrs_book *book = &binning->bins[i]->book;
        *out = vrs_book_take(book, &(struct vrs_request){binning->bin_bytes[i], bytes,
                                                         vrs_lanes_caller(&book->lanes, stream)});
    }
    return *out ? VRS_OK : status;
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct binning *binning = state;
    if (unlikely(!bytes || bytes > VRS_MOST_BYTES))
        return bytes ? vrs_too_large(binning->self, bytes) : VRS_OK;
    size_t bin = bin_for(binning, bytes);
    vrs_status status = allocate_in(binning, bin, bytes, stream, out);
    return unlikely(status == VRS_ERROR_OUT_OF_MEMORY)
               ? allocate_in_need(binning, bin, bytes, stream, out)
               : status;
}

/* The size that was asked for; 0 if the block is not there. */
static size_t give_to(struct binning *binning, size_t bin, void *ptr, vrs_stream stream)
{
    if (bin < binning->count) {
        struct vrs_book *book = &binning->bins[bin]->book;
        struct vrs_caller caller = vrs_lanes_caller(&book->lanes, stream);
        return vrs_book_give(book, ptr, &caller);
    }
    struct large_block *block = remove_large(binning, ptr);
    if (!block)
        return 0;
    size_t asked_bytes = block->asked_bytes;
    destroy_large(binning, block, stream);
    return asked_bytes;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct binning *binning = state;
    size_t asked_bytes = give_to(binning, bin_for(binning, bytes), ptr, stream);
    for (size_t bin = 0; unlikely(!asked_bytes) && bin <= binning->count; bin++)
        asked_bytes = give_to(binning, bin, ptr, stream);
    if (unlikely(asked_bytes != bytes || !asked_bytes))
        vrs_log_bad_free(binning->self, ptr, bytes, asked_bytes);
}

static vrs_status get_usage(void *state, vrs_resource_usage *out)
{
    struct binning *binning = state;
    *out = (vrs_resource_usage){sizeof *out};
    for (size_t i = 0; i < binning->count; i++) {
        vrs_resource_usage bin = vrs_book_usage(&binning->bins[i]->book, NULL, 0);
        out->active_bytes += bin.active_bytes;
        out->cached_bytes += bin.cached_bytes;
        if (bin.largest_free_bytes)
            out->largest_free_bytes = binning->bin_bytes[i];
    }
    VRS_HOLD_SPINLOCK(&binning->lock);
    out->active_bytes += binning->large_bytes;
    out->cached_bytes += binning->large_held_bytes - binning->large_bytes;
    return VRS_OK;
}

static size_t cached_in(struct vrs_book *book)
{
    VRS_HOLD_SPINLOCK(&book->lock);
    return book->held_bytes - book->active_bytes;
}

/* The largest bins go first. */
static vrs_status trim(void *state, size_t keep_bytes)
{
    struct binning *binning = state;
    vrs_resource_usage usage;
    get_usage(binning, &usage);
    vrs_status status = VRS_OK;
    for (size_t i = binning->count; i--;) {
        struct vrs_reservoir *bin = binning->bins[i];
        size_t elsewhere_bytes = vrs_excess(usage.cached_bytes, cached_in(&bin->book));
        status = vrs_reservoir_trim(bin, vrs_excess(keep_bytes, elsewhere_bytes)) ?: status;
        usage.cached_bytes = elsewhere_bytes + cached_in(&bin->book);
    }
    return status;
}

static void destroy(void *state)
{
    struct binning *binning = state;
    vrs_map_each(slot, &binning->large_blocks)
        destroy_large(binning, (void *)slot->value, NULL);
    vrs_map_deinit(&binning->large_blocks);
    for (size_t i = 0; i < binning->count; i++)
        vrs_reservoir_destroy(binning->bins[i]);
    free(binning->bins);
    free(binning->bin_bytes);
    free(binning);
}

static int by_size(const void *a, const void *b)
{
    return vrs_order(*(const size_t *)a, *(const size_t *)b);
}

/* Sizes that are the same once rounded make one bin. */
static bool open_bins(struct binning *binning, const vrs_resource *upstream,
                      const vrs_binning_options *options)
{
    size_t count = options->bin_count ?: USUAL_BIN_COUNT;
    size_t *sizes = binning->bin_bytes = calloc(count, sizeof *sizes);
    binning->bins = calloc(count, sizeof *binning->bins);
    if (!sizes || !binning->bins)
        return false;
    for (size_t i = 0; i < count; i++)
        sizes[i] = options->bin_count ? vrs_round_up(options->bin_bytes[i], VRS_ALIGNMENT)
                                      : (size_t)VRS_ALIGNMENT << i;
    qsort(sizes, count, sizeof *sizes, by_size);
    for (size_t i = 0; i < count; i++) {
        if (binning->count && sizes[binning->count - 1] == sizes[i])
            continue;
        struct vrs_growth_rule rule = {sizes[i], LEAST_STEP_BYTES, MOST_STEP_BYTES};
        struct vrs_reservoir *bin = vrs_reservoir_create(sizeof *bin, upstream, VRS_BEST_FIT, rule);
        if (!bin)
            return false;
        sizes[binning->count] = sizes[i];
        binning->bins[binning->count++] = bin;
    }
    return true;
}

static vrs_status check_bins(const vrs_binning_options *options)
{
    if (options->bin_count && !options->bin_bytes)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "a bin_count of %zu needs bin_bytes",
                        options->bin_count);
    if (options->bin_bytes && !options->bin_count)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "bin_bytes needs a bin_count");
    for (size_t i = 0; i < options->bin_count; i++)
        if (!options->bin_bytes[i] || options->bin_bytes[i] > VRS_MOST_BYTES)
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                            "bin_bytes[%zu] is %zu, which no block can be", i,
                            options->bin_bytes[i]);
    return VRS_OK;
}

vrs_status vrs_binning_create(vrs_resource *upstream, const vrs_binning_options *options,
                              vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate,  deallocate,
                                         destroy,    get_usage, trim};
    vrs_binning_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options)
                            ?: check_bins(&given);
    if (status != VRS_OK)
        return status;
    struct binning *binning = aligned_alloc(_Alignof(struct binning), sizeof *binning);
    if (!binning)
        return vrs_out_of_memory();
    *binning = (struct binning){0};
    if (!open_bins(binning, upstream, &given)) {
        destroy(binning);
        return vrs_out_of_memory();
    }
    status = vrs_suballocator_adopt((vrs_resource_options){.ops = &ops,
                                                           .state = binning,
                                                           .name = given.name ?: "binning pool",
                                                           .upstream = upstream},
                                    out);
    if (status != VRS_OK)
        return status;
    binning->self = *out;
    for (size_t i = 0; i < binning->count; i++)
        binning->bins[i]->self = *out;
    return VRS_OK;
}

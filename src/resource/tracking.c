#include "resource/resource.h"

#include "resource/block_table.h"
#include "resource/log.h"
#include "resource/snapshot.h"
#include "resource/stacks.h"

struct tracking {
    struct vrs_block_table table;
    vrs_resource *upstream;
    atomic_size_t misuses;
};

static VRS_NOINLINE vrs_status track_slowly(struct tracking *tracking, size_t bytes, uint32_t stack,
                                            vrs_stream stream, void **out)
{
    void *ptr = *out;
    enum vrs_insertion outcome =
        vrs_block_table_insert(&tracking->table, (struct vrs_live_block){ptr, bytes, stack});
    if (outcome == VRS_INSERTED)
        return VRS_OK;
    *out = NULL;
    if (outcome == VRS_NO_ROOM) {
        vrs_deallocate(tracking->upstream, ptr, bytes, stream);
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "the host has no memory to track another block");
    }
    tracking->misuses++;
    vrs_set_error(VRS_ERROR_EXISTS,
                  "the %s gave %p for %zu bytes, but that block is already tracked. Was it freed "
                  "without going through the tracking adaptor?",
                  tracking->upstream->info.name, ptr, bytes);
    vrs_log(VRS_LOG_ERROR, "%s", vrs_last_error());
    return VRS_ERROR_EXISTS;
}

/* Whether vrs_allocate and vrs_deallocate would only repeat checks that have been made. */
static VRS_ALWAYS_INLINE bool is_plain(const vrs_resource *upstream)
{
    return !upstream->is_recorded;
}

/* A block goes in after the upstream gives it and comes out before the upstream has it back, since
 * another thread may be given the same address at once. */
static VRS_ALWAYS_INLINE vrs_status allocate_from(struct tracking *tracking, bool has_stacks,
                                                  uint32_t stack, size_t bytes, vrs_stream stream,
                                                  void **out)
{
    vrs_resource *upstream = tracking->upstream;
    vrs_status status = likely(is_plain(upstream))
                            ? upstream->ops.allocate(upstream->state, bytes, stream, out)
                            : vrs_allocate(upstream, bytes, stream, out);
    if (unlikely(status != VRS_OK || !bytes || !*out))
        return status;
    struct vrs_live_block block = {*out, bytes, stack};
    return likely(vrs_block_table_try_insert(&tracking->table, block, has_stacks))
               ? VRS_OK
               : track_slowly(tracking, bytes, stack, stream, out);
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    return allocate_from(state, false, 0, bytes, stream, out);
}

static vrs_status allocate_with_stack(void *state, size_t bytes, vrs_stream stream, void **out)
{
    return allocate_from(state, true, vrs_stack_capture(__builtin_frame_address(0)), bytes, stream,
                         out);
}

static VRS_NOINLINE void deallocate_slowly(struct tracking *tracking, void *ptr, size_t bytes,
                                           vrs_stream stream)
{
    size_t tracked_bytes = vrs_block_table_erase(&tracking->table, ptr);
    if (tracked_bytes != bytes) {
        tracking->misuses++;
        if (tracked_bytes)
            vrs_log(VRS_LOG_ERROR,
                    "%p is freed as %zu bytes, but was allocated as %zu, which is the size used",
                    ptr, bytes, tracked_bytes);
        else
            vrs_log(VRS_LOG_ERROR,
                    "%p is freed as %zu bytes, but is not tracked. Was it freed before, or "
                    "allocated from another resource?",
                    ptr, bytes);
    }
    vrs_deallocate(tracking->upstream, ptr, tracked_bytes ?: bytes, stream);
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct tracking *tracking = state;
    vrs_resource *upstream = tracking->upstream;
    if (likely(is_plain(upstream) && vrs_block_table_try_erase(&tracking->table, ptr, bytes)))
        upstream->ops.deallocate(upstream->state, ptr, bytes, stream);
    else
        deallocate_slowly(tracking, ptr, bytes, stream);
}

static void destroy(void *state)
{
    struct tracking *tracking = state;
    vrs_block_table_deinit(&tracking->table);
    free(tracking);
}

static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, destroy};
static const vrs_resource_ops ops_with_stacks = {sizeof ops, allocate_with_stack, deallocate,
                                                 destroy};

static struct tracking *create(vrs_resource *upstream, bool has_stacks)
{
    struct tracking *tracking = aligned_alloc(_Alignof(struct tracking), sizeof *tracking);
    if (!tracking || !vrs_block_table_init(&tracking->table, has_stacks)) {
        free(tracking);
        return NULL;
    }
    tracking->upstream = upstream;
    atomic_init(&tracking->misuses, 0);
    return tracking;
}

vrs_status vrs_tracking_create(vrs_resource *upstream, const vrs_tracking_options *options,
                               vrs_resource **out)
{
    vrs_tracking_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    if (given.captures_stacks && !vrs_stacks_init())
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "there is no thread-specific key left for stacks");
    return vrs_adaptor_adopt("tracking adaptor", given.captures_stacks ? &ops_with_stacks : &ops,
                             create(upstream, given.captures_stacks), upstream, out);
}

static struct tracking *state_for(const char *function, const vrs_resource *resource)
{
    return vrs_resource_state(resource, &ops_with_stacks)
               ?: vrs_state_for(function, resource, &ops);
}

size_t vrs_tracking_allocated_bytes(const vrs_resource *tracking)
{
    struct tracking *state = state_for(__func__, tracking);
    return state ? vrs_block_table_bytes(&state->table) : 0;
}

size_t vrs_tracking_misuse_count(const vrs_resource *tracking)
{
    const struct tracking *state = state_for(__func__, tracking);
    return state ? state->misuses : 0;
}

static vrs_status take_snapshot(const char *function, const vrs_resource *tracking,
                                vrs_snapshot **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", function);
    *out = NULL;
    struct tracking *state = state_for(function, tracking);
    return state ? vrs_snapshot_create(&state->table, out) : VRS_ERROR_INVALID_ARGUMENT;
}

vrs_status vrs_tracking_snapshot(const vrs_resource *tracking, vrs_snapshot **out)
{
    return take_snapshot(__func__, tracking, out);
}

vrs_status vrs_tracking_outstanding_text(const vrs_resource *tracking, char **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    vrs_snapshot *snapshot;
    vrs_status status =
        take_snapshot(__func__, tracking, &snapshot) ?: vrs_snapshot_text(snapshot, out);
    vrs_snapshot_destroy(snapshot);
    return status;
}

vrs_status vrs_tracking_log_outstanding(const vrs_resource *tracking)
{
    if (!state_for(__func__, tracking))
        return VRS_ERROR_INVALID_ARGUMENT;
    if (!vrs_log_wants(VRS_LOG_DEBUG))
        return VRS_OK;
    VRS_AUTO_FREE char *text = NULL;
    vrs_status status = vrs_tracking_outstanding_text(tracking, &text);
    if (status == VRS_OK && *text) {
        text[strlen(text) - 1] = '\0';
        vrs_log(VRS_LOG_DEBUG, "%s", text);
    }
    return status;
}

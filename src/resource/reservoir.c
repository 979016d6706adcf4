#include "resource/reservoir.h"

#include "resource/log.h"

#include <time.h>

/* Longer than a driver takes to allocate. */
enum {
    PATIENCE_SECONDS = 1
};

struct vrs_turn vrs_turn_begin(struct vrs_reservoir *reservoir)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    bool has_come = pthread_mutex_timedlock(&reservoir->turn, &deadline) == 0;
    return (struct vrs_turn){has_come ? &reservoir->turn : NULL};
}

void vrs_turn_end(const struct vrs_turn *turn)
{
    if (turn->mutex)
        pthread_mutex_unlock(turn->mutex);
}

static size_t padding_bytes(const vrs_resource *self)
{
    return vrs_excess(VRS_ALIGNMENT, self->upstream->info.alignment);
}

vrs_status vrs_span_allocate(vrs_resource *self, size_t bytes, vrs_stream stream,
                             struct vrs_span *out)
{
    *out = (struct vrs_span){.held_bytes = bytes + padding_bytes(self), .bytes = bytes};
    vrs_status status = vrs_allocate_segment(self, out->held_bytes, stream, &out->base);
    out->address = vrs_round_up((uintptr_t)out->base, VRS_ALIGNMENT);
    return status;
}

static void give_back(struct vrs_reservoir *reservoir, struct vrs_span span, vrs_stream stream)
{
    vrs_deallocate_segment(reservoir->self, span.base, span.held_bytes, stream);
    reservoir->claimed_bytes -= span.held_bytes;
}

/* No work uses them any more, so the default stream does as well as any. */
static void give_all_back(struct vrs_reservoir *reservoir, struct vrs_segment *segments)
{
    while (segments) {
        VRS_AUTO_FREE struct vrs_segment *segment = segments;
        segments = segment->next;
        give_back(reservoir, segment->span, NULL);
        reservoir->returned_count++;
    }
}

void *vrs_reservoir_create(size_t size, const vrs_resource *upstream, enum vrs_fit fit,
                           struct vrs_growth_rule rule)
{
    struct vrs_reservoir *reservoir = aligned_alloc(_Alignof(struct vrs_reservoir), size);
    if (!reservoir)
        return NULL;
    memset(reservoir, 0, size);
    *reservoir =
        (struct vrs_reservoir){.rule = rule, .turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    if (vrs_book_init(&reservoir->book, upstream, fit))
        return reservoir;
    vrs_reservoir_destroy(reservoir);
    return NULL;
}

void vrs_reservoir_destroy(void *state)
{
    struct vrs_reservoir *reservoir = state;
    give_all_back(reservoir, vrs_book_deinit(&reservoir->book));
    pthread_mutex_destroy(&reservoir->turn);
    free(reservoir);
}

static size_t whole_units(const struct vrs_reservoir *reservoir, size_t bytes)
{
    return bytes - bytes % reservoir->rule.unit_bytes;
}

/* Claims room under the cap for a segment of up to `bytes`, and returns its size; 0 if that would
 * be less than `least_bytes`. */
static size_t claim(struct vrs_reservoir *reservoir, size_t bytes, size_t least_bytes)
{
    size_t padding = padding_bytes(reservoir->self), claimed_bytes = reservoir->claimed_bytes;
    size_t max_bytes = reservoir->rule.max_bytes ?: SIZE_MAX, granted_bytes;
    do {
        size_t room_bytes = vrs_excess(max_bytes - claimed_bytes, padding);
        granted_bytes = whole_units(reservoir, vrs_min(bytes, room_bytes));
        if (granted_bytes < least_bytes)
            return 0;
    } while (!atomic_compare_exchange_weak(&reservoir->claimed_bytes, &claimed_bytes,
                                           claimed_bytes + granted_bytes + padding));
    return granted_bytes;
}

/* For `bytes` that have been claimed. Without a request, the host waits until they can be used. */
static vrs_status add_segment(struct vrs_reservoir *reservoir, size_t bytes,
                              const struct vrs_request *request, void **out)
{
    vrs_stream stream = request ? request->caller.stream : NULL;
    struct vrs_span span;
    vrs_status status = vrs_span_allocate(reservoir->self, bytes, stream, &span);
    if (status != VRS_OK) {
        reservoir->claimed_bytes -= span.held_bytes;
        return status;
    }
    if (!request)
        status = vrs_resource_synchronize(reservoir->self, stream);
    if (status == VRS_OK && !vrs_book_add(&reservoir->book, span, request))
        status = vrs_out_of_memory();
    if (status == VRS_OK)
        *out = (void *)span.address;
    else
        give_back(reservoir, span, stream);
    return status;
}

static size_t step_bytes(const struct vrs_reservoir *reservoir)
{
    const struct vrs_growth_rule *rule = &reservoir->rule;
    size_t held_bytes = reservoir->claimed_bytes;
    size_t bytes = rule->max_bytes ? (rule->max_bytes - held_bytes) / 2 : held_bytes;
    return vrs_min(vrs_max(bytes, rule->least_step_bytes), rule->most_step_bytes);
}

static vrs_status try_to_grow(struct vrs_reservoir *reservoir, const struct vrs_request *request,
                              void **out)
{
    vrs_status status = VRS_ERROR_OUT_OF_MEMORY;
    bool is_last_try = false;
    /* Other threads, and failure callbacks upstream, free blocks between the tries. */
    for (size_t bytes = step_bytes(reservoir); !(*out = vrs_book_take(&reservoir->book, request));
         bytes /= 2) {
        if (is_last_try)
            return status;
        bytes = claim(reservoir, vrs_max(bytes, request->bytes), request->bytes);
        if (!bytes)
            return vrs_resource_refuse(reservoir->self,
                                       vrs_min(request->asked_bytes, request->bytes),
                                       reservoir->rule.max_bytes ?: SIZE_MAX);
        status = add_segment(reservoir, bytes, request, out);
        if (status == VRS_OK)
            break;
        /* An upstream with a largest size, such as a fixed-size one, calls more invalid. */
        bool may_be_too_large =
            status == VRS_ERROR_OUT_OF_MEMORY || status == VRS_ERROR_INVALID_ARGUMENT;
        is_last_try = bytes == request->bytes || !may_be_too_large;
    }
    return VRS_OK;
}

vrs_status vrs_reservoir_grow(struct vrs_reservoir *reservoir, const struct vrs_request *request,
                              void **out)
{
    VRS_TAKE_TURN(reservoir);
    size_t returned_count = reservoir->returned_count;
    vrs_status status = try_to_grow(reservoir, request, out);
    if (status != VRS_ERROR_OUT_OF_MEMORY)
        return status;
    /* A trim that fails has replaced the message, which another try puts right. */
    bool is_unchanged =
        vrs_reservoir_trim(reservoir, 0) == VRS_OK && reservoir->returned_count == returned_count;
    return is_unchanged ? status : try_to_grow(reservoir, request, out);
}

vrs_status vrs_reservoir_trim(void *state, size_t keep_bytes)
{
    struct vrs_reservoir *reservoir = state;
    vrs_status status = vrs_book_settle(&reservoir->book, keep_bytes);
    VRS_TAKE_TURN(reservoir); /* memory on its way back would be missed by a thread that needs it */
    give_all_back(reservoir, vrs_book_remove(&reservoir->book, keep_bytes, NULL));
    return status;
}

void vrs_reservoir_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct vrs_reservoir *reservoir = state;
    struct vrs_caller caller = vrs_lanes_caller(&reservoir->book.lanes, stream);
    size_t asked_bytes = vrs_book_give(&reservoir->book, ptr, &caller);
    if (unlikely(asked_bytes != bytes || !asked_bytes))
        vrs_log_bad_free(reservoir->self, ptr, bytes, asked_bytes);
}

vrs_status vrs_suballocator_adopt(vrs_resource_options options, vrs_resource **out)
{
    options.flags = VRS_RESOURCE_SUBALLOCATES;
    options.alignment = VRS_ALIGNMENT;
    return vrs_resource_adopt(options, out);
}

static vrs_status reserve(struct vrs_reservoir *reservoir, size_t bytes)
{
    size_t max_bytes = reservoir->rule.max_bytes;
    if (max_bytes && bytes > max_bytes)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the %s's initial_bytes of %zu are more than its max_bytes of %zu",
                        reservoir->self->info.name, bytes, max_bytes);
    if (bytes > VRS_MOST_BYTES)
        return vrs_too_large(reservoir->self, bytes);
    bytes = claim(reservoir, vrs_round_up(bytes, VRS_ALIGNMENT), VRS_ALIGNMENT);
    void *start;
    return bytes ? add_segment(reservoir, bytes, NULL, &start) : VRS_OK;
}

vrs_status vrs_reservoir_adopt(vrs_resource_options options, size_t initial_bytes,
                               vrs_resource **out)
{
    struct vrs_reservoir *reservoir = options.state;
    VRS_SCOPED(vrs_resource_release_at) vrs_resource *self = NULL;
    vrs_status status = vrs_suballocator_adopt(options, &self);
    if (status != VRS_OK)
        return status;
    reservoir->self = self;
    status = reserve(reservoir, initial_bytes);
    if (status == VRS_OK)
        *out = vrs_take(self);
    return status;
}

vrs_status vrs_too_large(const vrs_resource *self, size_t bytes)
{
    return vrs_fail(VRS_ERROR_OUT_OF_MEMORY,
                    "the %s was asked for %zu bytes, more than any memory has. Is a size negative?",
                    self->info.name, bytes);
}

void vrs_log_bad_free(const vrs_resource *self, const void *ptr, size_t bytes, size_t asked_bytes)
{
    if (asked_bytes)
        vrs_log(VRS_LOG_ERROR, "%p was freed as %zu bytes, but the %s allocated it as %zu", ptr,
                bytes, self->info.name, asked_bytes);
    else
        vrs_log(
            VRS_LOG_ERROR,
            "the %s has no block at %p (%zu bytes). Was it freed twice, or allocated elsewhere?",
            self->info.name, ptr, bytes);
}

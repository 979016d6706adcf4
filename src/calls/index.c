#include "calls/index.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/varint.h"
#include "fold/fold.h"
#include "trace/reader.h"

#include <inttypes.h>

enum {
    CALL_WORDS = offsetof(struct vrs_call, work) / sizeof(uint64_t),
    WORK_WORDS = sizeof(struct vrs_call_work) / sizeof(uint64_t),
};

/* A struct of words becomes a mask of those that are not 0, and then those. */
static bool pack(vrs_calls *calls, const void *words, size_t count)
{
    size_t offset = calls->bytes.count;
    if (!vrs_array_extend(&calls->bytes, offset + (count + 2) * VRS_VARINT_MAX))
        return false;
    uint64_t word[CALL_WORDS];
    memcpy(word, words, count * sizeof *word);
    uint64_t mask = 0;
    for (size_t i = 0; i < count; i++)
        mask |= (uint64_t)(word[i] != 0) << i;
    uint8_t *at = vrs_varint_put(calls->bytes.items + offset, mask);
    for (; mask; mask &= mask - 1)
        at = vrs_varint_put(at, word[__builtin_ctzll(mask)]);
    calls->bytes.count = (size_t)(at - calls->bytes.items);
    return true;
}

static void unpack(const vrs_calls *calls, size_t offset, void *zeroed_words)
{
    uint64_t mask, *word = zeroed_words;
    const uint8_t *at = vrs_varint_get(calls->bytes.items + offset, &mask);
    for (; mask; mask &= mask - 1)
        at = vrs_varint_get(at, &word[__builtin_ctzll(mask)]);
}

static bool add_event(void *context, const vrs_event *event)
{
    vrs_calls *calls = context;
    size_t offset = calls->bytes.count;
    if (event->type == VRS_EVENT_SUMMARY && vrs_summary_counts_calls(event, &calls->passed))
        calls->folded = vrs_max(calls->folded, vrs_excess(calls->passed, calls->offsets.count));
    if (event->type == VRS_EVENT_CALL && ++calls->passed > calls->folded + calls->offsets.count) {
        struct vrs_call call = {event->time_ns, event->thread, event->call};
        call.event.start_ns = call.end_ns - call.event.start_ns; /* shorter to store */
        return pack(calls, &call, CALL_WORDS) && vrs_array_push(&calls->offsets, offset);
    }
    if (event->type != VRS_EVENT_ACTIVITY || !event->activity.call)
        return true;
    struct vrs_call_work work = vrs_work_of(&event->activity);
    return pack(calls, &work, WORK_WORDS) &&
           vrs_array_push(&calls->works, (struct vrs_work_entry){event->activity.call, offset});
}

/* The place of the first work whose correlation is no less. */
static size_t find_work(const vrs_calls *calls, uint64_t correlation)
{
    size_t low = 0, high = calls->sorted_works;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (calls->works.items[middle].correlation < correlation)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int by_correlation(const void *a, const void *b)
{
    const struct vrs_work_entry *left = a, *right = b;
    return vrs_order(left->correlation, right->correlation)
               ?: vrs_order(left->offset, right->offset);
}

/* New work belongs near the end, so only the end is sorted again. */
static void sort_new_work(vrs_calls *calls)
{
    if (calls->sorted_works == calls->works.count)
        return;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = calls->sorted_works; i < calls->works.count; i++)
        lowest = vrs_min(lowest, calls->works.items[i].correlation);
    size_t first = find_work(calls, lowest);
    vrs_sort(calls->works.items + first, calls->works.count - first, sizeof *calls->works.items,
             by_correlation);
    calls->sorted_works = calls->works.count;
}

static vrs_status read_all(vrs_calls *calls, vrs_trace *trace)
{
    calls->passed = 0;
    vrs_trace_rewind(trace);
    const vrs_event *event;
    vrs_status status;
    while ((status = vrs_trace_next(trace, &event)) == VRS_OK && event)
        if (!add_event(calls, event))
            return vrs_out_of_memory();
    sort_new_work(calls);
    return status;
}

/* Sealing puts another file in this one's place, so it is followed by the reader's descriptor. */
static vrs_status follow(vrs_calls *calls, const vrs_trace *trace)
{
    vrs_status status = vrs_follower_init(&calls->follower, trace->path);
    if (status != VRS_OK)
        return status;
    snprintf(calls->descriptor_path, sizeof calls->descriptor_path, "/proc/self/fd/%d",
             vrs_reader_of(trace)->container.fd);
    calls->follower.path = calls->descriptor_path;
    calls->follower.copies_slots = true;
    calls->explainer.trace = calls->follower.trace;
    return vrs_calls_refresh(calls);
}

vrs_status vrs_calls_open(vrs_trace *trace, vrs_calls **out)
{
    if (out)
        *out = NULL;
    if (!trace || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_calls_open needs a trace and `out`");
    if (!(*out = calloc(1, sizeof **out)))
        return vrs_out_of_memory();
    bool is_growing =
        strcmp(trace->process.format, "vramscope") == 0 && vrs_reader_of(trace)->writer_lives;
    (*out)->explainer.trace = trace;
    vrs_status status = is_growing ? follow(*out, trace) : read_all(*out, trace);
    vrs_trace_rewind(trace);
    if (status != VRS_OK)
        vrs_calls_close(vrs_take(*out));
    return status;
}

void vrs_calls_close(vrs_calls *calls)
{
    if (!calls)
        return;
    vrs_explainer_deinit(&calls->explainer);
    vrs_array_deinit(&calls->bytes);
    vrs_array_deinit(&calls->offsets);
    vrs_array_deinit(&calls->works);
    vrs_follower_deinit(&calls->follower);
    vrs_array_deinit(&calls->bookmark.lanes);
    free(calls);
}

static vrs_status not_initialized(void)
{
    return vrs_fail(VRS_ERROR_NOT_INITIALIZED,
                    "the calls are not indexed: use vrs_calls_open first");
}

/* Sealing has removed the ring's folded file, which the sealed trace has taken in. */
static vrs_status read_sealed(vrs_calls *calls)
{
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *sealed = NULL;
    vrs_status status =
        vrs_trace_open(calls->follower.trace->path, &sealed) ?: read_all(calls, sealed);
    calls->has_ended = status == VRS_OK;
    return status;
}

static vrs_status read_on(vrs_calls *calls)
{
    struct vrs_follower *follower = &calls->follower;
    struct vrs_container *container = &follower->container;
    if (container->ring.words.released_slots && container->ring.folded_fd < 0)
        return read_sealed(calls);
    if (vrs_follower_has_overtaken(follower, &calls->bookmark)) {
        vrs_array_deinit(&calls->bookmark.lanes);
        calls->bookmark = (struct vrs_bookmark){0};
        calls->passed = 0;
    }
    return vrs_follower_read(follower, &calls->bookmark, UINT64_MAX, add_event, calls);
}

vrs_status vrs_calls_refresh(vrs_calls *calls)
{
    if (!calls)
        return not_initialized();
    if (!calls->follower.trace || calls->has_ended)
        return VRS_OK;
    struct vrs_follower *follower = &calls->follower;
    vrs_status status = vrs_follower_open(follower) ?: read_on(calls);
    vrs_follower_close(follower);
    sort_new_work(calls);
    return status;
}

uint64_t vrs_calls_count(const vrs_calls *calls)
{
    return calls ? calls->offsets.count : 0;
}

uint64_t vrs_calls_folded_count(const vrs_calls *calls)
{
    return calls ? calls->folded : 0;
}

vrs_status vrs_calls_fetch(vrs_calls *calls, vrs_id number, struct vrs_call *out)
{
    if (!calls)
        return not_initialized();
    if (!number || number > calls->offsets.count)
        return vrs_fail(VRS_ERROR_NO_SUCH_CALL,
                        "there is no call %" PRIu64 ": calls count from 1, and %s has %zu", number,
                        calls->explainer.trace->path, calls->offsets.count);
    *out = (struct vrs_call){0};
    unpack(calls, calls->offsets.items[number - 1], out);
    out->event.start_ns = out->end_ns - out->event.start_ns;
    size_t work = find_work(calls, out->event.call);
    if (work < calls->sorted_works && calls->works.items[work].correlation == out->event.call)
        unpack(calls, calls->works.items[work].offset, &out->work);
    calls->explainer.arena.exhausted = false;
    return vrs_explain_function(&calls->explainer, out->event.function) ? VRS_OK
                                                                        : vrs_out_of_memory();
}

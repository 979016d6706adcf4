#include <vramscope/backend.h>

#include "base/error.h"
#include "base/sized.h"
#include "recorder/heap.h"
#include "recorder/thread.h"

static VRS_ALWAYS_INLINE bool is_block(const vrs_heap *heap, const void *ptr)
{
    return heap && (ptr || (uintptr_t)heap & VRS_HEAP_TAG_HAS_HANDLES);
}

static VRS_ALWAYS_INLINE bool is_on(void)
{
    return unlikely(vrs_mode() != VRS_MODE_OFF);
}

vrs_status vrs_heap_create(const vrs_heap_options *options, vrs_heap **out)
{
    vrs_heap_options given = {0};
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    if (vrs_take_options(__func__, &given, sizeof given, options) != VRS_OK)
        return VRS_ERROR_INVALID_ARGUMENT;
    if ((unsigned)given.space > VRS_SPACE_HOST)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%d is not a vrs_space", (int)given.space);

    vrs_id id = vrs_define_heap(&(vrs_heap_info){
        .struct_size = sizeof(vrs_heap_info),
        .name = given.name ?: "heap",
        .runtime = given.runtime,
        .space = given.space,
        .ordinal = given.device,
        .parent = vrs_heap_id(given.parent),
        .flags = given.flags,
    });
    *out = (vrs_heap *)(uintptr_t)(id << VRS_HEAP_TAG_ID_SHIFT | VRS_HEAP_TAG_IS_VALID |
                                   (given.flags & VRS_HEAP_HANDLES ? VRS_HEAP_TAG_HAS_HANDLES : 0));
    return VRS_OK;
}

vrs_heap *vrs_heap_register(const char *name, vrs_space space, int device)
{
    vrs_heap_options options = {sizeof options, .name = name, .space = space, .device = device};
    vrs_heap *heap;
    return vrs_heap_create(&options, &heap) == VRS_OK ? heap : NULL;
}

void vrs_heap_destroy(vrs_heap *heap)
{
    if (heap)
        vrs_record(VRS_EVENT_HEAP_END, &(vrs_heap_end_event){vrs_heap_id(heap)},
                   sizeof(vrs_heap_end_event));
}

/* These two are apart from their callers so that an idle note sets up no frame. Reached by a tail
 * call, this one sees the program's frame as its caller; otherwise ours is folded away later. */
static VRS_NOINLINE void record_alloc(const vrs_heap *heap, const void *ptr, size_t bytes,
                                      vrs_stream stream, uint64_t flags)
{
    struct vrs_thread *thread = is_block(heap, ptr) ? vrs_event_begin(VRS_EVENT_ROOM) : NULL;
    if (unlikely(!thread))
        return;
    vrs_alloc_event event = {vrs_heap_id(heap),
                             (uintptr_t)ptr,
                             bytes,
                             vrs_unwind(&thread->unwinder, __builtin_frame_address(0)),
                             (uintptr_t)stream,
                             flags};
    if (!vrs_lane_put_alloc(&thread->lane, vrs_clock_now(), &event))
        vrs_thread_append(thread, VRS_EVENT_ALLOC, (vrs_alloc_event[]){event}, sizeof event, NULL,
                          0);
    vrs_leave();
}

static VRS_NOINLINE void record_free(const vrs_heap *heap, const void *ptr, vrs_stream stream,
                                     uint64_t flags)
{
    struct vrs_thread *thread = is_block(heap, ptr) ? vrs_event_begin(VRS_EVENT_ROOM) : NULL;
    if (unlikely(!thread))
        return;
    vrs_free_event event = {vrs_heap_id(heap), (uintptr_t)ptr, (uintptr_t)stream, flags};
    if (!vrs_lane_put_free(&thread->lane, vrs_clock_now(), &event))
        vrs_thread_append(thread, VRS_EVENT_FREE, (vrs_free_event[]){event}, sizeof event, NULL, 0);
    vrs_leave();
}

void vrs_note_alloc(vrs_heap *heap, const void *ptr, size_t bytes, vrs_stream stream)
{
    if (is_on())
        record_alloc(heap, ptr, bytes, stream, 0);
}

void vrs_note_free(vrs_heap *heap, const void *ptr, vrs_stream stream)
{
    if (is_on())
        record_free(heap, ptr, stream, 0);
}

void vrs_note_segment_alloc(vrs_heap *heap, const void *ptr, size_t bytes)
{
    if (is_on())
        record_alloc(heap, ptr, bytes, NULL, VRS_BLOCK_SEGMENT);
}

void vrs_note_segment_free(vrs_heap *heap, const void *ptr)
{
    if (is_on())
        record_free(heap, ptr, NULL, VRS_BLOCK_SEGMENT);
}

void vrs_note_failure(vrs_heap *heap, size_t bytes, size_t largest_free_bytes)
{
    if (!is_on() || !heap)
        return;
    vrs_heap_totals_event totals = {.heap = vrs_heap_id(heap),
                                    .known = VRS_TOTALS_LARGEST_FREE,
                                    .largest_free_bytes = largest_free_bytes};
    vrs_record(VRS_EVENT_HEAP_TOTALS, &totals, sizeof totals);
    vrs_failure_event failure = {
        .heap = vrs_heap_id(heap), .bytes = bytes, .stack = vrs_capture_stack()};
    vrs_record(VRS_EVENT_FAILURE, &failure, sizeof failure);
}

void vrs_note_refusal(vrs_heap *heap, size_t bytes, size_t limit_bytes)
{
    if (!is_on() || !heap)
        return;
    vrs_failure_event failure = {.heap = vrs_heap_id(heap),
                                 .bytes = bytes,
                                 .stack = vrs_capture_stack(),
                                 .flags = VRS_FAILURE_LIMIT,
                                 .limit_bytes = limit_bytes};
    vrs_record(VRS_EVENT_FAILURE, &failure, sizeof failure);
}

void vrs_range_push(const char *name)
{
    if (is_on())
        vrs_record_text(VRS_EVENT_RANGE_BEGIN, NULL, 0, name);
}

void vrs_range_pop(void)
{
    if (is_on())
        vrs_record(VRS_EVENT_RANGE_END, NULL, 0);
}

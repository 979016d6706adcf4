/* The back-end interface's functions that make definitions and events. */
#include <vramscope/backend.h>

#include "recorder/definitions.h"
#include "recorder/lock.h"
#include "recorder/thread.h"

/* Gives `fields[0]` a new id and stores the definition. */
static vrs_id define(enum vrs_record_type type, const char *const *texts, size_t text_count,
                     uint64_t *fields, size_t field_count)
{
    vrs_recorder_init();
    if (!vrs_enter())
        return 0;
    {
        VRS_HOLD_LOCK;
        fields[0] = vrs_definitions_next_id(type);
        struct vrs_definition record = {type, texts, text_count, fields, field_count};
        if (fields[0] && !vrs_definitions_add(&record))
            fields[0] = 0;
    }
    vrs_leave();
    return fields[0];
}

/* An ordinal is stored plus one, so that "unknown" is 0 like everywhere else. */
static uint64_t stored_ordinal(int64_t ordinal)
{
    return ordinal < 0 ? 0 : (uint64_t)ordinal + 1;
}

vrs_id vrs_define_device(const vrs_device_info *device)
{
    vrs_device_info info = {0};
    vrs_copy_sized(&info, sizeof info, device);
    const char *texts[] = {info.runtime, info.name, info.uuid, info.pci_address};
    uint64_t fields[] = {0, stored_ordinal(info.ordinal), info.capacity_bytes, info.flags};
    return define(VRS_RECORD_DEVICE, texts, VRS_COUNT(texts), fields, VRS_COUNT(fields));
}

vrs_id vrs_define_heap(const vrs_heap_info *heap)
{
    vrs_heap_info info = {0};
    vrs_copy_sized(&info, sizeof info, heap);
    const char *texts[] = {info.name, info.runtime};
    uint64_t fields[] = {0,           info.space, info.device, stored_ordinal(info.ordinal),
                         info.parent, info.flags};
    return define(VRS_RECORD_HEAP, texts, VRS_COUNT(texts), fields, VRS_COUNT(fields));
}

vrs_id vrs_define_function(const vrs_function_info *function)
{
    vrs_function_info info = {0};
    vrs_copy_sized(&info, sizeof info, function);
    const char *texts[] = {info.runtime, info.name, info.parameters};
    uint64_t id = 0;
    return define(VRS_RECORD_FUNCTION, texts, VRS_COUNT(texts), &id, 1);
}

/* A definition that is one text, made once. */
static vrs_id define_text(enum vrs_record_type type, const char *text, struct vrs_digest content)
{
    VRS_HOLD_LOCK;
    return vrs_definitions_add_text(type, text, content);
}

vrs_id vrs_define_name(const char *text)
{
    struct vrs_thread *thread = text && *text ? vrs_thread_enter() : NULL;
    if (!thread)
        return 0;
    struct vrs_digest digest = vrs_digest_text((struct vrs_digest){0}, text);
    struct vrs_cached_name *cached = &thread->names[digest.low % VRS_NAME_CACHE_SIZE];
    if (cached->digest.low != digest.low || cached->digest.high != digest.high)
        *cached = (struct vrs_cached_name){digest, define_text(VRS_RECORD_NAME, text, digest)};
    vrs_id id = cached->id;
    vrs_leave();
    return id;
}

void vrs_record_notice(const char *text)
{
    if (!text || !vrs_enter())
        return;
    define_text(VRS_RECORD_NOTICE, text, vrs_digest_text((struct vrs_digest){0}, text));
    vrs_leave();
}

vrs_id vrs_capture_stack(void)
{
    struct vrs_thread *thread = vrs_thread_enter();
    if (!thread)
        return 0;
    vrs_id stack = vrs_unwind(&thread->unwinder, __builtin_frame_address(0));
    vrs_leave();
    return stack;
}

vrs_id vrs_set_caller_stack(vrs_id stack)
{
    struct vrs_thread *thread = vrs_thread_enter();
    if (!thread)
        return 0;
    vrs_id previous = vrs_unwinder_set_caller(&thread->unwinder, stack < VRS_MAX_ID ? stack : 0);
    vrs_leave();
    return previous;
}

uint64_t vrs_now_ns(void)
{
    if (unlikely(!vrs_local.thread) && vrs_thread_enter()) /* which calibrates the clock */
        vrs_leave();
    return vrs_local.thread ? vrs_clock_now() : 0;
}

uint64_t vrs_next_call_id(void)
{
    static _Atomic uint64_t last_id;
    return atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1;
}

void vrs_record_text(vrs_event_type type, const void *fields, size_t size, const char *text)
{
    if (vrs_mode() == VRS_MODE_OFF)
        return;
    if (!vrs_event_schema(type)->field_count) { /* from a back end newer than this library */
        vrs_file_count_lost();
        return;
    }
    if (type == VRS_EVENT_FAILURE) {
        vrs_thread_append_failure(fields, size);
        return;
    }
    size_t text_length = text ? strnlen(text, VRS_MAX_EVENT_TEXT) : 0;
    struct vrs_thread *thread = vrs_event_begin(VRS_EVENT_ROOM + text_length);
    if (!thread)
        return;
    vrs_thread_append(thread, type, fields, size, text, text_length);
    vrs_leave();
}

void vrs_record(vrs_event_type type, const void *fields, size_t size)
{
    vrs_record_text(type, fields, size, NULL);
}

#include "trace/cursor.h"

#include "base/error.h"
#include "trace/packed.h"

struct vrs_cursor vrs_cursor_over(struct vrs_container *container,
                                  const struct vrs_chunk_ref *first,
                                  const struct vrs_chunk_ref *end)
{
    return (struct vrs_cursor){.container = container, .next_chunk = first, .end_chunk = end};
}

void vrs_cursor_deinit(struct vrs_cursor *cursor)
{
    vrs_array_deinit(&cursor->payload.bytes);
    free(cursor->text);
    cursor->text = NULL;
    cursor->at = cursor->end = NULL;
}

static VRS_NOINLINE bool load_next_chunk(struct vrs_cursor *cursor)
{
    if (cursor->status != VRS_OK || cursor->next_chunk == cursor->end_chunk)
        return false;
    cursor->status = vrs_container_load(cursor->container, cursor->next_chunk++, &cursor->payload);
    cursor->at = cursor->payload.bytes.items;
    cursor->end = cursor->at ? cursor->at + cursor->payload.size : NULL;
    cursor->deltas = (struct vrs_deltas){0};
    return cursor->status == VRS_OK;
}

/* Whether an event can be kept although an id in it is not defined: a stack or a name can be done
 * without. Definitions go missing only with damage, which has had its warning. */
static VRS_NOINLINE bool excuse(struct vrs_cursor *cursor, uint64_t *field, bool is_optional)
{
    vrs_trace *trace = cursor->container->trace;
    if (is_optional && !*field)
        return true;
    if (*field && trace->process.is_intact)
        vrs_container_damaged(cursor->container, cursor->next_chunk[-1].offset);
    *field = 0;
    trace->process.lost_events += !is_optional;
    return is_optional;
}

static VRS_ALWAYS_INLINE bool check(struct vrs_cursor *cursor, const vrs_table *table,
                                    uint64_t *field, bool is_optional)
{
    return likely(vrs_table_get(table, *field)) || excuse(cursor, field, is_optional);
}

static VRS_ALWAYS_INLINE void begin_event(struct vrs_cursor *cursor, unsigned type,
                                          uint64_t step_ns)
{
    cursor->deltas.time_ns += step_ns;
    cursor->event.time_ns = vrs_max(cursor->event.time_ns, cursor->deltas.time_ns);
    cursor->event.type = (vrs_event_type)type;
    cursor->event.text = NULL;
}

/* Each decoder returns whether the event is to be passed on. */

static bool decode_field(struct vrs_cursor *cursor, struct vrs_record *record,
                         enum vrs_field_kind kind, uint64_t *field)
{
    const vrs_trace *trace = cursor->container->trace;
    bool is_stored = record->at < record->end;
    *field = vrs_record_field(record);
    switch (kind) {
    case VRS_FIELD_PLAIN:
        break;
    case VRS_FIELD_BLOCK:
        *field = is_stored ? cursor->deltas.block += vrs_unzigzag(*field) : 0;
        break;
    case VRS_FIELD_SIGNED:
        *field = vrs_unzigzag(*field);
        break;
    case VRS_FIELD_TIME:
        *field = is_stored ? cursor->deltas.time_ns + vrs_unzigzag(*field) : 0;
        break;
    case VRS_FIELD_HEAP:
        return check(cursor, &trace->heaps, field, false);
    case VRS_FIELD_DEVICE:
        return check(cursor, &trace->devices, field, false);
    case VRS_FIELD_FUNCTION:
        return check(cursor, &trace->functions, field, false);
    case VRS_FIELD_NAME:
        return check(cursor, &trace->names, field, true);
    case VRS_FIELD_STACK:
        return check(cursor, &trace->stacks, field, true);
    }
    return true;
}

static bool decode_event(struct vrs_cursor *cursor, struct vrs_record *record)
{
    const struct vrs_event_schema *schema = vrs_event_schema(record->type);
    vrs_event *event = &cursor->event;
    begin_event(cursor, record->type, vrs_record_field(record));
    if (schema->has_text) {
        size_t length;
        const char *text = vrs_record_next_text(record, &length);
        free(cursor->text);
        event->text = cursor->text = strndup(text, length);
        if (!event->text)
            cursor->status = vrs_out_of_memory();
    }
    bool is_usable = schema->field_count && cursor->status == VRS_OK;
    for (size_t i = 0; i < schema->field_count; i++)
        is_usable &= decode_field(cursor, record, schema->kinds[i], &event->fields[i]);
    if (event->type == VRS_EVENT_THREAD)
        event->thread = event->thread_info.thread;
    else if (event->type == VRS_EVENT_LOST && !event->lost.count)
        cursor->container->trace->process.has_uncounted_loss = true;
    else if (event->type == VRS_EVENT_LOST)
        cursor->container->trace->process.lost_events += event->lost.count;
    if (event->type == VRS_EVENT_SUMMARY) {
        cursor->container->trace->process.is_folded = true;
        cursor->container->trace->process.folded_until_ns = event->time_ns;
    }
    return is_usable;
}

static VRS_NOINLINE bool advance_generally(struct vrs_cursor *cursor)
{
    for (;;) {
        while (cursor->at == cursor->end)
            if (!load_next_chunk(cursor))
                return false;
        struct vrs_record record;
        bool is_framed = vrs_record_at(cursor->at, cursor->end, &record);
        bool is_usable = is_framed && decode_event(cursor, &record);
        if (!is_framed || record.at > record.end) {
            vrs_container_damaged(cursor->container, cursor->next_chunk[-1].offset);
            cursor->at = cursor->end;
            continue;
        }
        cursor->at = record.end;
        if (is_usable)
            return true;
    }
}

/* The short way, for a record that begins as a packed one of this type and size. It changes nothing
 * that matters until it knows that the rest is sound too. */
static VRS_ALWAYS_INLINE bool advance_packed(struct vrs_cursor *cursor, vrs_event_type type,
                                             size_t size, bool has_stream)
{
    const uint8_t *at = cursor->at;
    const vrs_trace *trace = cursor->container->trace;
    vrs_event *event = &cursor->event;
    uint64_t step_ns = vrs_unpack_time_step(at);
    bool is_sound = type == VRS_EVENT_FREE
                        ? vrs_unpack_free(at, &cursor->deltas, has_stream, &event->free)
                        : vrs_unpack_alloc(at, &cursor->deltas, has_stream, &event->alloc) &&
                              vrs_table_get(&trace->stacks, event->alloc.stack);
    if (unlikely(!is_sound || at + size > cursor->end ||
                 !vrs_table_get(&trace->heaps, event->free.heap)))
        return advance_generally(cursor);
    cursor->at = at + size;
    cursor->deltas.block = event->free.block; /* both types begin with the heap and the block */
    begin_event(cursor, type, step_ns);
    return true;
}

bool vrs_cursor_advance(struct vrs_cursor *cursor)
{
    enum {
        ALLOC = VRS_PACKED_ALLOC_BYTES,
        FREE = VRS_PACKED_FREE_BYTES,
        STREAM = VRS_PACKED_STREAM_BYTES
    };
    if (unlikely(cursor->at == cursor->end))
        return advance_generally(cursor);
    if (vrs_is_packed(cursor->at, VRS_EVENT_ALLOC, ALLOC))
        return advance_packed(cursor, VRS_EVENT_ALLOC, ALLOC, false);
    if (vrs_is_packed(cursor->at, VRS_EVENT_FREE, FREE))
        return advance_packed(cursor, VRS_EVENT_FREE, FREE, false);
    if (vrs_is_packed(cursor->at, VRS_EVENT_ALLOC, ALLOC + STREAM))
        return advance_packed(cursor, VRS_EVENT_ALLOC, ALLOC + STREAM, true);
    if (vrs_is_packed(cursor->at, VRS_EVENT_FREE, FREE + STREAM))
        return advance_packed(cursor, VRS_EVENT_FREE, FREE + STREAM, true);
    return advance_generally(cursor);
}

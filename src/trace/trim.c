/* Cuts the folded events off the front of a chunk. Like sealing, it passes unknown records on. */
#include "trace/ring.h"

#include "base/error.h"

enum {
    HEAD_ROOM = 4 * VRS_VARINT_MAX, /* a time, a heap and a block, and what varints touch */
    MOST_GROWTH = 3 * HEAD_ROOM,    /* of the thread event, the next one, and the first block's */
};

/* A record whose time, and block if it has one, have been read. */
struct opened {
    struct vrs_record rest;
    struct vrs_deltas values;
    uint64_t heap;
    bool has_block;
};

static struct opened open_record(struct vrs_record record, struct vrs_deltas *deltas)
{
    struct opened opened = {0};
    deltas->time_ns += vrs_record_field(&record);
    if (vrs_event_schema(record.type)->kinds[1] == VRS_FIELD_BLOCK) {
        struct vrs_record further = record;
        opened.heap = vrs_record_field(&further);
        opened.has_block = further.at < further.end;
        deltas->block += vrs_unzigzag(vrs_record_field(&further));
        record = opened.has_block ? further : record;
    }
    record.at = record.at < record.end ? record.at : record.end;
    opened.rest = record;
    opened.values = *deltas;
    return opened;
}

static uint8_t *put_record(uint8_t *at, const struct opened *record, struct vrs_deltas *deltas)
{
    uint8_t head[HEAD_ROOM];
    uint8_t *head_end = vrs_varint_put(head, record->values.time_ns - deltas->time_ns);
    deltas->time_ns = record->values.time_ns;
    if (record->has_block) {
        head_end = vrs_varint_put(head_end, record->heap);
        head_end = vrs_varint_put(head_end, vrs_zigzag(record->values.block - deltas->block));
        deltas->block = record->values.block;
    }
    size_t head_size = (size_t)(head_end - head);
    size_t rest_size = (size_t)(record->rest.end - record->rest.at);
    *at++ = (uint8_t)record->rest.type;
    at = vrs_varint_put(at, head_size + rest_size);
    return mempcpy(mempcpy(at, head, head_size), record->rest.at, rest_size);
}

vrs_status vrs_ring_trim(struct vrs_payload *payload, size_t bytes, uint64_t horizon_ns,
                         struct vrs_payload *scratch)
{
    if (bytes >= payload->size) {
        payload->size = 0;
        return VRS_OK;
    }
    if (!vrs_array_extend(&scratch->bytes, 2 * payload->size + MOST_GROWTH + VRS_PAYLOAD_SLACK))
        return vrs_out_of_memory();
    const uint8_t *at = payload->bytes.items, *cut = at + bytes, *end = at + payload->size;
    struct vrs_deltas read = {0}, written = {0};
    struct opened thread = {0};
    struct vrs_record record;
    for (; at < cut && vrs_record_at(at, end, &record); at = record.end) {
        struct opened opened = open_record(record, &read);
        thread = record.type == VRS_EVENT_THREAD ? opened : thread;
    }

    uint8_t *out = scratch->bytes.items;
    if (thread.rest.type)
        out = put_record(out, &thread, &written);
    for (; at < end && (read.time_ns <= horizon_ns || memcmp(&read, &written, sizeof read) != 0) &&
           vrs_record_at(at, end, &record);
         at = record.end) {
        struct opened opened = open_record(record, &read);
        opened.values.time_ns = vrs_max(opened.values.time_ns, horizon_ns + 1);
        out = put_record(out, &opened, &written);
    }
    scratch->size =
        (size_t)((uint8_t *)mempcpy(out, at, (size_t)(end - at)) - scratch->bytes.items);
    struct vrs_payload trimmed = *scratch;
    *scratch = *payload;
    *payload = trimmed;
    return VRS_OK;
}

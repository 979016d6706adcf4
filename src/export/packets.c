#include "export/packets.h"

#include "export/protobuf.h"

/* Field numbers and values, from Perfetto's perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
    FLAG_STATE_CLEARED = 1,
    FLAG_NEEDS_STATE = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    PROCESS_LABEL = 8,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    COUNTER_UNIT = 3,
    COUNTER_SCALE = 7,
    UNIT_BYTES = 3,

    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_COUNTER = 30,
    EVENT_FLOW = 47,
    EVENT_ENDING_FLOW = 48,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,

    ANNOTATION_KEY_ID = 1,
    ANNOTATION_UNSIGNED = 3,
    ANNOTATION_SIGNED = 4,
    ANNOTATION_POINTER = 7,
    ANNOTATION_TEXT_ID = 17,

    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_KEY = 3,
    INTERNED_VALUE = 29,
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,
};

enum {
    THE_SEQUENCE = 1,
    MAX_REMEMBERED_TEXTS = 1 << 18, /* a program may give every step a name of its own */
};

void vrs_packets_deinit(struct vrs_packets *packets)
{
    vrs_bytes_deinit(&packets->interned);
    vrs_map_deinit(&packets->text_ids);
}

static void open_packet(struct vrs_packets *packets)
{
    packets->packet = vrs_proto_open(packets->out, TRACE_PACKET);
    vrs_proto_number(packets->out, PACKET_SEQUENCE, THE_SEQUENCE);
    if (!packets->has_begun)
        vrs_proto_number(packets->out, PACKET_FLAGS, FLAG_STATE_CLEARED);
    packets->has_begun = true;
}

static void open_track(struct vrs_packets *packets)
{
    open_packet(packets);
    packets->event = vrs_proto_open(packets->out, PACKET_TRACK);
    vrs_proto_number(packets->out, TRACK_UUID, ++packets->last_id);
}

static uint64_t close_track(struct vrs_packets *packets)
{
    vrs_close_event(packets);
    return packets->last_id;
}

uint64_t vrs_process_track(struct vrs_packets *packets, uint64_t pid, const char *name,
                           const char *label)
{
    open_track(packets);
    size_t process = vrs_proto_open(packets->out, TRACK_PROCESS);
    vrs_proto_number(packets->out, PROCESS_PID, pid);
    vrs_proto_name(packets->out, PROCESS_NAME, name);
    if (label)
        vrs_proto_name(packets->out, PROCESS_LABEL, label);
    vrs_proto_close(packets->out, process);
    return close_track(packets);
}

uint64_t vrs_thread_track(struct vrs_packets *packets, uint64_t pid, uint64_t tid, const char *name)
{
    open_track(packets);
    size_t thread = vrs_proto_open(packets->out, TRACK_THREAD);
    vrs_proto_number(packets->out, THREAD_PID, pid);
    vrs_proto_number(packets->out, THREAD_TID, tid);
    vrs_proto_name(packets->out, THREAD_NAME, name);
    vrs_proto_close(packets->out, thread);
    return close_track(packets);
}

static void open_child(struct vrs_packets *packets, uint64_t parent, const char *name)
{
    open_track(packets);
    vrs_proto_number(packets->out, TRACK_PARENT, parent);
    vrs_proto_name(packets->out, TRACK_NAME, name);
}

uint64_t vrs_child_track(struct vrs_packets *packets, uint64_t parent, const char *name)
{
    open_child(packets, parent, name);
    return close_track(packets);
}

uint64_t vrs_bytes_track(struct vrs_packets *packets, uint64_t parent, const char *name,
                         const char *scale)
{
    open_child(packets, parent, name);
    size_t counter = vrs_proto_open(packets->out, TRACK_COUNTER);
    vrs_proto_number(packets->out, COUNTER_UNIT, UNIT_BYTES);
    vrs_proto_name(packets->out, COUNTER_SCALE, scale);
    vrs_proto_close(packets->out, counter);
    return close_track(packets);
}

static size_t open_entry(struct vrs_packets *packets, unsigned table)
{
    size_t entry = vrs_proto_open(&packets->interned, table);
    vrs_proto_number(&packets->interned, ENTRY_ID, ++packets->last_id);
    return entry;
}

static uint64_t intern(struct vrs_packets *packets, unsigned table, const char *text)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){table, 0}, text);
    uint64_t id = vrs_map_get(&packets->text_ids, key.low, key.high);
    if (id)
        return id;
    size_t entry = open_entry(packets, table);
    vrs_proto_name(&packets->interned, ENTRY_TEXT, text);
    vrs_proto_close(&packets->interned, entry);
    if (packets->text_ids.count == MAX_REMEMBERED_TEXTS) {
        vrs_map_deinit(&packets->text_ids);
        packets->text_ids = (struct vrs_map){0};
    }
    packets->out->exhausted |=
        !vrs_map_put(&packets->text_ids, key.low, key.high, packets->last_id);
    return packets->last_id;
}

static void open_event(struct vrs_packets *packets, unsigned type, uint64_t track, uint64_t time_ns)
{
    open_packet(packets);
    vrs_proto_number(packets->out, PACKET_TIME, time_ns);
    if (type == TYPE_BEGIN || type == TYPE_INSTANT)
        vrs_proto_number(packets->out, PACKET_FLAGS, FLAG_NEEDS_STATE);
    packets->event = vrs_proto_open(packets->out, PACKET_EVENT);
    vrs_proto_number(packets->out, EVENT_TYPE, type);
    vrs_proto_number(packets->out, EVENT_TRACK, track);
}

static void name_event(struct vrs_packets *packets, const char *category, const char *name)
{
    vrs_proto_number(packets->out, EVENT_CATEGORY_ID, intern(packets, INTERNED_CATEGORY, category));
    vrs_proto_number(packets->out, EVENT_NAME_ID, intern(packets, INTERNED_NAME, name));
}

void vrs_open_slice(struct vrs_packets *packets, uint64_t track, uint64_t time_ns,
                    const char *category, const char *name)
{
    open_event(packets, TYPE_BEGIN, track, time_ns);
    name_event(packets, category, name);
}

void vrs_open_instant(struct vrs_packets *packets, uint64_t track, uint64_t time_ns,
                      const char *category, const char *name)
{
    open_event(packets, TYPE_INSTANT, track, time_ns);
    name_event(packets, category, name);
}

static void annotate(struct vrs_packets *packets, const char *key, unsigned field, uint64_t value)
{
    size_t annotation = vrs_proto_open(packets->out, EVENT_ANNOTATION);
    vrs_proto_number(packets->out, ANNOTATION_KEY_ID, intern(packets, INTERNED_KEY, key));
    vrs_proto_number(packets->out, field, value);
    vrs_proto_close(packets->out, annotation);
}

void vrs_annotate_unsigned(struct vrs_packets *packets, const char *key, uint64_t value)
{
    annotate(packets, key, ANNOTATION_UNSIGNED, value);
}

void vrs_annotate_signed(struct vrs_packets *packets, const char *key, int64_t value)
{
    annotate(packets, key, ANNOTATION_SIGNED, (uint64_t)value);
}

void vrs_annotate_address(struct vrs_packets *packets, const char *key, uint64_t value)
{
    annotate(packets, key, ANNOTATION_POINTER, value);
}

void vrs_annotate_text(struct vrs_packets *packets, const char *key, const char *text)
{
    if (text)
        annotate(packets, key, ANNOTATION_TEXT_ID, intern(packets, INTERNED_VALUE, text));
}

void vrs_annotate_lines(struct vrs_packets *packets, const char *key, const struct vrs_bytes *lines,
                        uint64_t *id)
{
    if (!*id) {
        size_t entry = open_entry(packets, INTERNED_VALUE);
        size_t text = vrs_proto_open(&packets->interned, ENTRY_TEXT);
        vrs_bytes_add(&packets->interned, lines->items, lines->count);
        vrs_proto_close(&packets->interned, text);
        vrs_proto_close(&packets->interned, entry);
        packets->out->exhausted |= lines->exhausted;
        *id = packets->last_id;
    }
    annotate(packets, key, ANNOTATION_TEXT_ID, *id);
}

void vrs_begin_flow(struct vrs_packets *packets, uint64_t flow)
{
    vrs_proto_fixed64(packets->out, EVENT_FLOW, flow);
}

void vrs_end_flow(struct vrs_packets *packets, uint64_t flow)
{
    vrs_proto_fixed64(packets->out, EVENT_ENDING_FLOW, flow);
}

void vrs_close_event(struct vrs_packets *packets)
{
    vrs_proto_close(packets->out, packets->event);
    if (packets->interned.count) {
        size_t interned = vrs_proto_open(packets->out, PACKET_INTERNED);
        vrs_bytes_add(packets->out, packets->interned.items, packets->interned.count);
        vrs_proto_close(packets->out, interned);
        packets->interned.count = 0;
    }
    packets->out->exhausted |= packets->interned.exhausted;
    vrs_proto_close(packets->out, packets->packet);
}

void vrs_end_slice(struct vrs_packets *packets, uint64_t track, uint64_t time_ns)
{
    open_event(packets, TYPE_END, track, time_ns);
    vrs_close_event(packets);
}

void vrs_set_counter(struct vrs_packets *packets, uint64_t track, uint64_t time_ns, uint64_t value)
{
    open_event(packets, TYPE_COUNTER, track, time_ns);
    vrs_proto_number(packets->out, EVENT_COUNTER, vrs_min(value, INT64_MAX));
    vrs_close_event(packets);
}

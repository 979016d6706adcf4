#include "import/kineto_event.h"

struct field {
    const char *key;
    size_t length, offset;
};

#define FIELD(key, member)                                              \
    {                                                                   \
        key, sizeof(key) - 1, offsetof(struct vrs_kineto_event, member) \
    }

static const struct field event_fields[] = {
    FIELD("ph", phase), FIELD("cat", category), FIELD("name", name),       FIELD("pid", pid),
    FIELD("tid", tid),  FIELD("ts", start_us),  FIELD("dur", duration_us),
};

static const struct field argument_fields[] = {
    FIELD("correlation", args.correlation),
    FIELD("device", args.device),
    FIELD("stream", args.stream),
    FIELD("bytes", args.bytes),
    FIELD("size", args.bytes), /* this and the next three are in HIP's calls */
    FIELD("src", args.source),
    FIELD("dst", args.destination),
    FIELD("ptr", args.pointer),
    FIELD("Device Type", args.device_type),
    FIELD("Device Id", args.device_id),
    FIELD("Bytes", args.change_bytes),
    FIELD("Addr", args.address),
    FIELD("Total Allocated", args.allocated_bytes),
    FIELD("Total Reserved", args.reserved_bytes),
    FIELD("Call stack", args.call_stack),
    FIELD("name", args.name),
};

static const char event_start[] = "{ \"ph\" :", name_end[] = "\" , \"pid\" :";

static VRS_ALWAYS_INLINE void read_field(struct vrs_scanner *scanner, struct vrs_token key,
                                         const struct field *fields, size_t count,
                                         struct vrs_kineto_event *event)
{
    const char *bytes = vrs_token_bytes(scanner, key);
#pragma GCC unroll 16 /* which makes each comparison one with a constant */
    for (size_t i = 0; i < count; i++)
        if (key.length == fields[i].length && !memcmp(bytes, fields[i].key, fields[i].length)) {
            *(struct vrs_token *)((char *)event + fields[i].offset) = vrs_scan_value(scanner);
            return;
        }
    vrs_scan_value(scanner);
}

static void read_members(struct vrs_scanner *scanner, struct vrs_kineto_event *event)
{
    for (struct vrs_token key; vrs_scan_member(scanner, &key);)
        if (!vrs_token_is(scanner, key, "args"))
            read_field(scanner, key, event_fields, VRS_COUNT(event_fields), event);
        else if (vrs_scan_enter(scanner, '{'))
            while (vrs_scan_member(scanner, &key))
                read_field(scanner, key, argument_fields, VRS_COUNT(argument_fields), event);
}

/* A name may hold any quotes, or end in a backslash. But "pid" always follows it. */
static void mend_name(struct vrs_scanner *scanner, unsigned depth, struct vrs_kineto_event *event)
{
    const char *const patterns[] = {name_end, event_start};
    uint64_t end = event->name.offset;
    if (vrs_scan_find(scanner, patterns, VRS_COUNT(patterns), &end) != name_end)
        return;
    event->name.length = (uint32_t)(end - event->name.offset);
    event->name.kind = VRS_TOKEN_STRING;
    vrs_scan_resume(scanner, end + 1, depth);
    read_members(scanner, event);
}

bool vrs_kineto_read_event(struct vrs_scanner *scanner, struct vrs_kineto_event *out)
{
    unsigned depth = scanner->depth;
    if (scanner->trouble)
        return false;
    bool has_item = vrs_scan_item(scanner);
    *out = (struct vrs_kineto_event){.offset = vrs_scan_offset(scanner)};
    vrs_scan_hold(scanner);
    if (has_item && vrs_scan_enter(scanner, '{'))
        read_members(scanner, out);
    if (scanner->trouble == VRS_SCAN_MALFORMED && out->name.kind && !out->pid.kind)
        mend_name(scanner, depth + 1, out);
    if (likely(scanner->trouble != VRS_SCAN_MALFORMED))
        return has_item && !scanner->trouble;

    uint64_t next = vrs_scan_offset(scanner);
    if (vrs_scan_find(scanner, (const char *[]){event_start}, 1, &next))
        vrs_scan_resume(scanner, next, depth);
    out->is_partial = next > out->offset; /* or else only a comma was missing */
    return true;
}

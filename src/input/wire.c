#include "input/wire.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_FIELD_NUMBER = (1 << 29) - 1
};

static bool fault(struct vrs_wire *wire, enum vrs_wire_fault kind, uint64_t offset)
{
    if (!wire->fault) {
        wire->fault = kind;
        wire->fault_offset = offset;
    }
    return false;
}

static bool has_room(struct vrs_wire *wire, const struct vrs_wire_span *span, uint64_t bytes)
{
    if (bytes <= span->end - span->at)
        return !wire->fault;
    return fault(wire, span->end == wire->size_bytes ? VRS_WIRE_CUT : VRS_WIRE_MALFORMED, span->at);
}

static bool move_window(struct vrs_wire *wire, uint64_t offset)
{
    ssize_t got =
        TEMP_FAILURE_RETRY(pread(wire->fd, wire->window, sizeof wire->window, (off_t)offset));
    if (got < 0)
        wire->error_number = errno;
    if (got <= 0)
        return fault(wire, got ? VRS_WIRE_UNREADABLE : VRS_WIRE_CUT, offset);
    wire->window_offset = offset;
    wire->window_bytes = (uint64_t)got;
    return true;
}

bool vrs_wire_read(struct vrs_wire *wire, struct vrs_wire_span *span, size_t bytes, void *out)
{
    if (!has_room(wire, span, bytes))
        return false;
    for (size_t done = 0; done < bytes;) {
        if (span->at - wire->window_offset >= wire->window_bytes && !move_window(wire, span->at))
            return false;
        size_t start = span->at - wire->window_offset;
        size_t part = vrs_min(bytes - done, wire->window_bytes - start);
        memcpy((uint8_t *)out + done, wire->window + start, part);
        done += part;
        span->at += part;
    }
    return true;
}

static bool read_number(struct vrs_wire *wire, struct vrs_wire_span *span, enum vrs_wire_type type,
                        uint64_t *out)
{
    *out = 0;
    if (type != VRS_WIRE_VARINT)
        return vrs_wire_read(wire, span, type == VRS_WIRE_FIXED32 ? 4 : 8, out);
    uint8_t byte = 0;
    for (unsigned shift = 0; shift < 64 && vrs_wire_read(wire, span, 1, &byte); shift += 7) {
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return fault(wire, VRS_WIRE_MALFORMED, span->at);
}

bool vrs_wire_number(struct vrs_wire *wire, struct vrs_wire_span *span, enum vrs_wire_type type,
                     uint64_t *out)
{
    return span->at < span->end && read_number(wire, span, type, out);
}

bool vrs_wire_next(struct vrs_wire *wire, struct vrs_wire_span *message, struct vrs_wire_field *out)
{
    uint64_t start = message->at, tag, length;
    if (!vrs_wire_number(wire, message, VRS_WIRE_VARINT, &tag))
        return false;
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        return fault(wire, VRS_WIRE_MALFORMED, start);
    *out = (struct vrs_wire_field){.number = (uint32_t)(tag >> 3),
                                   .type = (enum vrs_wire_type)(tag & 7),
                                   .span.at = message->at};
    switch (out->type) {
    case VRS_WIRE_BYTES:
        if (!read_number(wire, message, VRS_WIRE_VARINT, &length) ||
            !has_room(wire, message, length))
            return false;
        out->span.at = message->at;
        message->at += length;
        break;
    case VRS_WIRE_VARINT:
    case VRS_WIRE_FIXED32:
    case VRS_WIRE_FIXED64:
        if (!read_number(wire, message, out->type, &out->value))
            return false;
        break;
    default:
        return fault(wire, VRS_WIRE_MALFORMED, start);
    }
    out->span.end = message->at;
    return true;
}

size_t vrs_wire_count(struct vrs_wire *wire, struct vrs_wire_span message, uint32_t number)
{
    size_t count = 0;
    vrs_wire_each(field, wire, message)
        count += field.number == number;
    return count;
}

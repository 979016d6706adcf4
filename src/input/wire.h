/*
 * Protocol Buffers' wire format, read in place from a file. A field that the caller does not open
 * is stepped over, so its length costs nothing. The first fault sticks, and ends every loop.
 */
#pragma once

#include "base/common.h"

enum vrs_wire_type {
    VRS_WIRE_VARINT = 0,
    VRS_WIRE_FIXED64 = 1,
    VRS_WIRE_BYTES = 2,
    VRS_WIRE_FIXED32 = 5,
};

enum vrs_wire_fault {
    VRS_WIRE_SOUND,
    VRS_WIRE_CUT,        /* a field goes on past the end of the file */
    VRS_WIRE_MALFORMED,  /* or past the end of its message, or is no field at all */
    VRS_WIRE_UNREADABLE, /* see `error_number` */
    VRS_WIRE_ABANDONED,  /* the caller's own, to end its loops after a failure elsewhere */
};

/* Offsets in the file. Reading from a span moves `at`. */
struct vrs_wire_span {
    uint64_t at, end;
};

struct vrs_wire_field {
    uint32_t number;
    enum vrs_wire_type type;
    uint64_t value; /* 0 for VRS_WIRE_BYTES */
    /* A number has a span too, so one loop reads a repeated field, whether packed or not. */
    struct vrs_wire_span span;
};

/* Set the first two, and zero the rest. */
struct vrs_wire {
    int fd;
    uint64_t size_bytes;

    enum vrs_wire_fault fault;
    uint64_t fault_offset;
    int error_number;

    uint64_t window_offset, window_bytes;
    uint8_t window[4096];
};

/* Each of these is false at the end of the span, and after a fault. */
bool vrs_wire_next(struct vrs_wire *wire, struct vrs_wire_span *message,
                   struct vrs_wire_field *out);
bool vrs_wire_number(struct vrs_wire *wire, struct vrs_wire_span *span, enum vrs_wire_type type,
                     uint64_t *out);
bool vrs_wire_read(struct vrs_wire *wire, struct vrs_wire_span *span, size_t bytes, void *out);

/* How many times the message has the field. */
size_t vrs_wire_count(struct vrs_wire *wire, struct vrs_wire_span message, uint32_t number);

/* NOLINTBEGIN(bugprone-macro-parentheses): `field` is being declared */
#define vrs_wire_each(field, wire, message)                                        \
    for (struct vrs_wire_field field = {0}, rest_of_##field = {.span = (message)}; \
         vrs_wire_next(wire, &rest_of_##field.span, &field);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* One item of "traceEvents", as far as we use it, with its keys in any order. */
#pragma once

#include "input/json_scanner.h"

/* Its tokens last until the next event is read. */
struct vrs_kineto_event {
    struct vrs_token phase, category, name, pid, tid, start_us, duration_us;
    struct {
        struct vrs_token correlation, device, stream, bytes, source, destination, pointer;
        struct vrs_token device_type, device_id, change_bytes, address;
        struct vrs_token allocated_bytes, reserved_bytes, call_stack, name;
    } args;
    uint64_t offset;
    bool is_partial; /* malformed text hid the rest of it */
};

/* Reads the next item of the array that the scanner is in; false if there is no whole one. Kineto
 * escapes little, so of a malformed event this reads what it can, and moves on to the next. */
bool vrs_kineto_read_event(struct vrs_scanner *scanner, struct vrs_kineto_event *out);

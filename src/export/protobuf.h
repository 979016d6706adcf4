/* Writes the wire format of protocol buffers. */
#pragma once

#include "output/bytes.h"

/* A bare number, as in a packed field. */
void vrs_proto_varint(struct vrs_bytes *out, uint64_t value);

void vrs_proto_number(struct vrs_bytes *out, unsigned field, uint64_t value);
void vrs_proto_fixed64(struct vrs_bytes *out, unsigned field, uint64_t value);
void vrs_proto_name(struct vrs_bytes *out, unsigned field, const char *name);

/* Begins a message, a string or a packed field. Give what it returns to vrs_proto_close. */
size_t vrs_proto_open(struct vrs_bytes *out, unsigned field);
void vrs_proto_close(struct vrs_bytes *out, size_t start);

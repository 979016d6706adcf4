#include "export/protobuf.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2,
    LONGEST_VARINT = 10,
};

static size_t encode(uint64_t value, uint8_t out[LONGEST_VARINT])
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        out[size++] = (uint8_t)(value | 0x80);
    out[size] = (uint8_t)value;
    return size + 1;
}

void vrs_proto_varint(struct vrs_bytes *out, uint64_t value)
{
    uint8_t coded[LONGEST_VARINT];
    vrs_bytes_add(out, coded, encode(value, coded));
}

void vrs_proto_number(struct vrs_bytes *out, unsigned field, uint64_t value)
{
    vrs_proto_varint(out, field << 3 | WIRE_VARINT);
    vrs_proto_varint(out, value);
}

void vrs_proto_fixed64(struct vrs_bytes *out, unsigned field, uint64_t value)
{
    vrs_proto_varint(out, field << 3 | WIRE_FIXED64);
    vrs_bytes_add(out, &value, sizeof value);
}

void vrs_proto_name(struct vrs_bytes *out, unsigned field, const char *name)
{
    size_t start = vrs_proto_open(out, field);
    vrs_bytes_add_name(out, name, "");
    vrs_proto_close(out, start);
}

/* One byte is kept for the length, which is enough for most. A longer content is moved up. */
size_t vrs_proto_open(struct vrs_bytes *out, unsigned field)
{
    vrs_proto_varint(out, field << 3 | WIRE_SIZED);
    vrs_bytes_add_byte(out, 0);
    return out->count;
}

void vrs_proto_close(struct vrs_bytes *out, size_t start)
{
    uint8_t coded[LONGEST_VARINT];
    size_t length = out->count - start, size = encode(length, coded);
    vrs_bytes_add(out, coded, size - 1);
    if (out->exhausted)
        return;
    if (size > 1)
        memmove(out->items + start + size - 1, out->items + start, length);
    memcpy(out->items + start - 1, coded, size);
}

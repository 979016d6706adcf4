#include "export/pickler.h"

enum {
    PROTO = 0x80,
    MARK = '(',
    EMPTY_DICT = '}',
    SETITEMS = 'u',
    BININT1 = 'K',
    BININT = 'J',
    LONG1 = 0x8a,
    BINFLOAT = 'G',
    BINUNICODE = 'X',
    MEMOIZE = 0x94,
    BINGET = 'h',
    LONG_BINGET = 'j',
};

/* The operand is the low `size` bytes of `value`. */
static void put(struct vrs_pickler *pickler, uint8_t opcode, uint64_t value, size_t size)
{
    vrs_bytes_add_byte(pickler->out, opcode);
    vrs_bytes_add(pickler->out, &value, size);
}

void vrs_pickler_init(struct vrs_pickler *pickler, struct vrs_bytes *out)
{
    *pickler = (struct vrs_pickler){out};
    put(pickler, PROTO, 4, 1);
}

void vrs_pickler_deinit(struct vrs_pickler *pickler)
{
    vrs_map_deinit(&pickler->memo);
}

void vrs_pickler_step(struct vrs_pickler *pickler, enum vrs_pickler_step step)
{
    put(pickler, (uint8_t)step, 0, 0);
}

void vrs_pickler_number(struct vrs_pickler *pickler, uint64_t value)
{
    if (value <= UINT8_MAX) {
        put(pickler, BININT1, value, 1);
    } else if (value <= INT32_MAX) {
        put(pickler, BININT, value, 4);
    } else {
        size_t size = (size_t)(64 - __builtin_clzll(value)) / 8 + 1; /* with room for a sign bit */
        put(pickler, LONG1, size, 1);
        vrs_bytes_add(pickler->out, (uint64_t[]){value, 0}, size);
    }
}

void vrs_pickler_nan(struct vrs_pickler *pickler)
{
    put(pickler, BINFLOAT, __builtin_bswap64(UINT64_C(0x7ff8) << 48), 8);
}

void vrs_pickler_text(struct vrs_pickler *pickler, const char *text)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, text);
    if (vrs_pickler_recall(pickler, key))
        return;
    struct vrs_bytes *out = pickler->out;
    put(pickler, BINUNICODE, 0, sizeof(uint32_t));
    size_t start = out->count;
    vrs_bytes_add_name(out, text, "");
    uint32_t length = (uint32_t)(out->count - start);
    if (!out->exhausted)
        memcpy(out->items + start - sizeof length, &length, sizeof length);
    vrs_pickler_remember(pickler, key);
}

void vrs_pickler_open_dict(struct vrs_pickler *pickler)
{
    put(pickler, EMPTY_DICT, 0, 0);
    put(pickler, MARK, 0, 0);
}

void vrs_pickler_close_dict(struct vrs_pickler *pickler)
{
    put(pickler, SETITEMS, 0, 0);
}

bool vrs_pickler_recall(struct vrs_pickler *pickler, struct vrs_digest key)
{
    uint64_t number = vrs_map_get(&pickler->memo, key.low, key.high);
    if (number > UINT8_MAX)
        put(pickler, LONG_BINGET, number - 1, 4);
    else if (number)
        put(pickler, BINGET, number - 1, 1);
    return number != 0;
}

void vrs_pickler_remember(struct vrs_pickler *pickler, struct vrs_digest key)
{
    put(pickler, MEMOIZE, 0, 0);
    pickler->out->exhausted |=
        !vrs_map_put(&pickler->memo, key.low, key.high, pickler->memo.count + 1);
}

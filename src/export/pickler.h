/* Writes a pickle of plain data, with only the opcodes that PyTorch's JavaScript viewer knows. */
#pragma once

#include "base/map.h"
#include "output/bytes.h"

/* The steps that take no operand. */
enum vrs_pickler_step {
    VRS_PICKLER_LIST = ']',
    VRS_PICKLER_APPEND = 'a', /* the last value, to the list before it */
    VRS_PICKLER_PAIR = 0x86,  /* of the last two values */
    VRS_PICKLER_TRUE = 0x88,
    VRS_PICKLER_FALSE = 0x89,
    VRS_PICKLER_STOP = '.',
};

struct vrs_pickler {
    struct vrs_bytes *out;
    struct vrs_map memo; /* by the caller's key: a value's index, plus one */
};

void vrs_pickler_init(struct vrs_pickler *pickler, struct vrs_bytes *out);
void vrs_pickler_deinit(struct vrs_pickler *pickler);

void vrs_pickler_step(struct vrs_pickler *pickler, enum vrs_pickler_step step);
void vrs_pickler_number(struct vrs_pickler *pickler, uint64_t value);
void vrs_pickler_nan(struct vrs_pickler *pickler);
void vrs_pickler_text(struct vrs_pickler *pickler, const char *text);

/* Keys and values come between these, in turn. */
void vrs_pickler_open_dict(struct vrs_pickler *pickler);
void vrs_pickler_close_dict(struct vrs_pickler *pickler);

/* Writes a value again, if one was remembered under this key. */
bool vrs_pickler_recall(struct vrs_pickler *pickler, struct vrs_digest key);

/* Remembers the last value, under a key that is new. */
void vrs_pickler_remember(struct vrs_pickler *pickler, struct vrs_digest key);

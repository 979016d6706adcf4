/* The names of results, enums and flags. */
#pragma once

#include "base/common.h"

struct vrs_constant {
    int32_t value;
    const char *name;
};

/* Both lists end with a zeroed entry. */
extern const struct vrs_enum {
    const char *type;
    const struct vrs_constant *constants;
} vrs_enums[];

/* NULL for a C type that is not known. */
static inline const struct vrs_constant *vrs_constants_of(const char *type)
{
    const struct vrs_enum *known = vrs_enums;
    while (known->type && strcmp(known->type, type) != 0)
        known++;
    return known->constants;
}

/* Takes NULL, and gives NULL for a value that has no name. */
static inline const char *vrs_constant_name(const struct vrs_constant *constants, int64_t value)
{
    while (constants && constants->name && constants->value != value)
        constants++;
    return constants ? constants->name : NULL;
}

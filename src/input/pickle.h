/*
 * A Python pickle, read as data. Nothing is imported or called, and nothing here recurses, so depth
 * and cycles do no harm. What the memo shares stays shared.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "input/infile.h"

enum {
    VRS_PICKLE_MAX_NESTING = 1000,
    VRS_PICKLE_MAX_TEXT_BYTES = 16 << 20,
};

/* A handle, with 0 for "absent". Equal texts have equal handles. */
typedef uint32_t vrs_value;

/* A handle's low bits say what the rest is: a number, or an index into one of the tables. */
enum vrs_value_tag {
    VRS_VALUE_OBJECT,
    VRS_VALUE_SMALL,
    VRS_VALUE_INTEGER,
    VRS_VALUE_TEXT,
};

enum {
    VRS_VALUE_TAG_BITS = 2
};

enum vrs_object_kind {
    VRS_OBJECT_OTHER, /* None, a float, or an integer of more than 64 bits */
    VRS_OBJECT_LIST,  /* or a tuple, or a set */
    VRS_OBJECT_DICT,  /* its items are keys and values in turn */
};

struct vrs_pickle_object {
    uint32_t first, count, capacity; /* in the pickle's `items` */
    enum vrs_object_kind kind;
};

struct vrs_pickle_text {
    const char *text;
    size_t length;
};

struct vrs_pickle {
    const char *path;
    VRS_ARRAY(struct vrs_pickle_object) objects;
    VRS_ARRAY(vrs_value) items;
    VRS_ARRAY(uint64_t) integers;
    VRS_ARRAY(struct vrs_pickle_text) texts;
    struct vrs_map texts_by_digest;
    struct vrs_arena arena;
    vrs_value root;
    uint64_t effort_left;
};

/* Lists with the same items mostly have the same `items`, which therefore suits a cache's key. */
struct vrs_values {
    const vrs_value *items;
    size_t count;
};

/* By the first bytes of the window: protocols 2 to 5. */
bool vrs_pickle_begins(const struct vrs_infile *file);

/* Reads up to the first STOP. Call vrs_pickle_deinit whatever this returns. */
vrs_status vrs_pickle_init(struct vrs_pickle *pickle, struct vrs_infile *file);
void vrs_pickle_deinit(struct vrs_pickle *pickle);

/* The memo lets a small file stand for a vast one. So a reader accounts here for the items that it
 * visits, and is stopped when they are out of proportion to the file. */
vrs_status vrs_pickle_spend(struct vrs_pickle *pickle, uint64_t effort);

/* 0 if the pickle holds no such text. */
vrs_value vrs_pickle_find_text(const struct vrs_pickle *pickle, const char *text);

static inline bool vrs_value_has_tag(vrs_value value, enum vrs_value_tag tag)
{
    return value % (1 << VRS_VALUE_TAG_BITS) == tag;
}

static inline bool vrs_pickle_is(const struct vrs_pickle *pickle, vrs_value value,
                                 enum vrs_object_kind kind)
{
    return vrs_value_has_tag(value, VRS_VALUE_OBJECT) &&
           pickle->objects.items[value >> VRS_VALUE_TAG_BITS].kind == kind;
}

/* Empty if the value is not of that kind. */
static inline struct vrs_values vrs_pickle_items(const struct vrs_pickle *pickle, vrs_value value,
                                                 enum vrs_object_kind kind)
{
    if (!vrs_pickle_is(pickle, value, kind))
        return (struct vrs_values){0};
    const struct vrs_pickle_object *object = &pickle->objects.items[value >> VRS_VALUE_TAG_BITS];
    return (struct vrs_values){pickle->items.items + object->first, object->count};
}

/* Of equal keys the last counts, as in Python. */
static inline vrs_value vrs_dict_get(struct vrs_values dict, vrs_value key)
{
    for (size_t i = dict.count; i > 0; i -= 2)
        if (dict.items[i - 2] == key)
            return dict.items[i - 1];
    return 0;
}

static inline bool vrs_value_is_integer(vrs_value value)
{
    return vrs_value_has_tag(value, VRS_VALUE_SMALL) || vrs_value_has_tag(value, VRS_VALUE_INTEGER);
}

/* A negative one wraps around, True is 1, and what is no integer is 0. */
static inline uint64_t vrs_pickle_integer(const struct vrs_pickle *pickle, vrs_value value)
{
    if (vrs_value_has_tag(value, VRS_VALUE_INTEGER))
        return pickle->integers.items[value >> VRS_VALUE_TAG_BITS];
    return vrs_value_has_tag(value, VRS_VALUE_SMALL) ? value >> VRS_VALUE_TAG_BITS : 0;
}

/* A str or bytes, terminated; "" for what is neither. */
static inline struct vrs_pickle_text vrs_pickle_text(const struct vrs_pickle *pickle,
                                                     vrs_value value)
{
    return vrs_value_has_tag(value, VRS_VALUE_TEXT)
               ? pickle->texts.items[value >> VRS_VALUE_TAG_BITS]
               : (struct vrs_pickle_text){"", 0};
}

/*
 * A model's settings, from config.json or from GGUF metadata, by name.
 *
 * Wherever a key is asked for, "a|b" means the first of those names that is there.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

#include <vramscope/checkpoint.h>

enum {
    VRS_CONFIG_MAX_BYTES = 16 << 20,
    VRS_CONFIG_MAX_VALUES = 250000,
};

struct vrs_config {
    const char *path;
    struct vrs_arena arena;
    struct vrs_map settings;
    size_t value_count;
    vrs_status status;
    const char *missing; /* the first key that was needed and is absent */
};

/* An object of the JSON, or the keys of GGUF that share a prefix. */
struct vrs_section {
    struct vrs_config *config;
    const char *prefix; /* "" or "text_config." */
    struct vrs_digest digest;
};

/* Numbers and booleans are text too, and a lone value is a list of one. null has no items. */
struct vrs_setting {
    bool is_list, is_object;
    size_t count, member_count;
    const char *items[];
};

/* `path` is not copied. Call vrs_config_deinit whatever these return. */
vrs_status vrs_config_init_json(struct vrs_config *config, const char *path);
vrs_status vrs_config_init_gguf(struct vrs_config *config, const vrs_checkpoint *checkpoint);
void vrs_config_deinit(struct vrs_config *config);

struct vrs_section vrs_config_root(struct vrs_config *config);
struct vrs_section vrs_section_child(struct vrs_section section, const char *name);

/* "a=1 b=2": what stands for keys that are absent, though not for those that are null. */
void vrs_section_set_defaults(struct vrs_section section, const char *defaults);

/* NULL if it is absent or null. `*key` moves to the name that was found. */
const struct vrs_setting *vrs_section_find(struct vrs_section section, const char **key);

/* For a text from the config's arena: NULL becomes "", and a lack of memory in `status`. */
const char *vrs_config_keep(struct vrs_config *config, const char *text);

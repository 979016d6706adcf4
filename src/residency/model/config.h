/*
 * A model's settings, from config.json or from GGUF metadata, by name.
 *
 * Wherever a key is asked for, "a|b" means the first of those names that is there. Trouble is
 * sticky: a caller reads on, with 0 for what is wrong, and looks at `status` afterwards.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

#include <vramscope/checkpoint.h>

enum {
    VRS_CONFIG_MAX_BYTES = 16 << 20,
    VRS_CONFIG_MAX_VALUES = 250000,
    VRS_CONFIG_MAX_SIZE = 1 << 20, /* so that a product of three cannot overflow */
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

/* NULL if it is absent or null. */
const struct vrs_setting *vrs_setting(struct vrs_section section, const char *key);
const char *vrs_setting_text(struct vrs_section section, const char *key);

/* Each of these is 0 if it is absent or null. */
bool vrs_setting_flag(struct vrs_section section, const char *key);
double vrs_setting_real(struct vrs_section section, const char *key);
uint64_t vrs_setting_size(struct vrs_section section, const char *key);
uint64_t vrs_setting_count(struct vrs_section section, const char *key); /* up to 2^40 */

/* A list's item, or else the one size that stands for all of them. */
uint64_t vrs_setting_size_at(struct vrs_section section, const char *key, size_t index);
bool vrs_setting_lists(struct vrs_section section, const char *key, uint64_t number);

/* For what a model cannot be without. If it is 0 it is noted as missing, and 1 stands in. */
uint64_t vrs_needed_size(struct vrs_section section, const char *key);
uint64_t vrs_needed_count(struct vrs_section section, const char *key);

/* Fails with "PATH: KEY" and then the text. */
VRS_PRINTF(3)
void vrs_setting_reject(struct vrs_section section, const char *key, const char *format, ...);

/* Whether `name` is one of "a|b|c". */
bool vrs_is_one_of(const char *name, const char *names);

/*
 * A config's settings as the numbers, flags and texts that they should be.
 *
 * Trouble is sticky: a caller reads on, with 0 for what is wrong, and looks at the config's
 * `status` afterwards.
 */
#pragma once

#include "residency/model/config.h"

enum {
    VRS_CONFIG_MAX_SIZE = 1 << 20 /* so that a product of three cannot overflow */
};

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

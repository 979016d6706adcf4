/* Writes JSON as it goes. This is the only module that knows yajl. */
#pragma once

#include "base/arena.h"
#include "base/observed.h"

#include <stdio.h>
#include <vramscope/trace.h>

struct vrs_json {
    struct yajl_gen_t *generator;
    struct vrs_arena arena; /* holds the generator */
    FILE *unended;          /* the output, if its last line is ours to end */
    bool has_failed;
    /* If set, it writes the key "stack" in place of a stack's own keys. */
    void (*refer_to_stack)(struct vrs_json *json, const vrs_stack *stack);
};

/* Indents for a terminal, and not otherwise. */
void vrs_json_init(struct vrs_json *json, FILE *out);

/* Writes JSON Lines: end each value with vrs_json_line_end. */
void vrs_json_lines_init(struct vrs_json *json, FILE *out);
void vrs_json_line_end(struct vrs_json *json);

/* Ends the last line. False if memory ran out on the way. */
VRS_MUST_CHECK bool vrs_json_deinit(struct vrs_json *json);

/* What `write` makes of `value`, as one line of text. Free it. */
vrs_status vrs_json_to_text(void (*write)(struct vrs_json *json, const void *value),
                            const void *value, char **out);

/* `key` is NULL for an item of an array, and for the outermost value. */
void vrs_json_object(struct vrs_json *json, const char *key);
void vrs_json_object_end(struct vrs_json *json);
void vrs_json_array(struct vrs_json *json, const char *key);
void vrs_json_array_end(struct vrs_json *json);

/* NULL becomes null, and each byte that is not UTF-8 becomes U+FFFD. */
void vrs_json_text(struct vrs_json *json, const char *key, const char *text);
void vrs_json_bool(struct vrs_json *json, const char *key, bool value);
void vrs_json_count(struct vrs_json *json, const char *key, uint64_t value);
void vrs_json_signed(struct vrs_json *json, const char *key, int64_t value);
void vrs_json_real(struct vrs_json *json, const char *key, double value);

/* null unless `is_known`. */
void vrs_json_optional(struct vrs_json *json, const char *key, bool is_known, uint64_t value);
void vrs_json_observed(struct vrs_json *json, const char *key, struct vrs_observed figure);

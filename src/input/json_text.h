/* JSON that a caller hands over as text, and the observed figures in it. */
#pragma once

#include "base/arena.h"
#include "base/observed.h"
#include "input/json_scanner.h"

/* It must not move once it is initialised. */
struct vrs_json_input {
    struct vrs_infile file;
    struct vrs_scanner scanner;
};

/* `name` stands for the text in errors, as "the admission" does. The text is copied, and refused
 * if it is longer than `max_bytes`. Call vrs_json_input_deinit whatever this returns. */
vrs_status vrs_json_input_init(struct vrs_json_input *input, const char *name, const char *text,
                               size_t bytes, size_t max_bytes);
void vrs_json_input_deinit(struct vrs_json_input *input);

/* After the outermost value: the scanner's trouble, or an error if more text follows. */
vrs_status vrs_json_input_end(struct vrs_json_input *input);

/* The scanner's trouble if it has any, and else "NAME: `key` PROBLEM (byte N)". */
vrs_status vrs_scan_complain(const struct vrs_scanner *scanner, const char *key,
                             const char *problem);

/* The next value's text, until the next is asked for; NULL if it is no string. */
const char *vrs_scan_string(struct vrs_scanner *scanner);

/* Reads the next value as a whole-number figure, as vrs_json_observed writes it. Its text goes into
 * the arena, and `key` names it in errors. */
vrs_status vrs_scan_observed(struct vrs_scanner *scanner, const char *key, struct vrs_arena *arena,
                             struct vrs_observed *out);

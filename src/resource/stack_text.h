/* Stacks as text. Names come from libvramscope-analysis, or without it from the dynamic loader. */
#pragma once

#include "base/map.h"
#include "resource/stack_store.h"

#include <stdio.h>

/* Keeps files open and names known from one stack to the next. A zeroed one is ready. */
struct vrs_stack_printer {
    struct vrs_map files; /* by module */
    struct vrs_map lines; /* by module and address */
};

void vrs_stack_printer_deinit(struct vrs_stack_printer *printer);

/* An indented line for each frame. False when out of memory. */
VRS_MUST_CHECK bool vrs_print_stored_stack(struct vrs_stack_printer *printer,
                                           const struct vrs_stored_stack *stack, FILE *out);

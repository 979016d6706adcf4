/* A file of patterns for the leaks and failures that a user has accepted. */
#pragma once

#include "analysis/report.h"

enum vrs_suppressible {
    VRS_SUPPRESS_LEAK = 1, /* and growth */
    VRS_SUPPRESS_FAILURE = 2,
};

struct vrs_suppression {
    const char *path, *text, *pattern; /* `text` is the pattern with its prefix */
    uint64_t line;
    unsigned kinds;
    bool was_used;
};

/* A zeroed one suppresses nothing. */
struct vrs_suppressions {
    VRS_ARRAY(struct vrs_suppression) rules;
    struct vrs_arena arena;
};

void vrs_suppressions_deinit(struct vrs_suppressions *suppressions);

/* Adds a file's rules. `path` is not copied. */
vrs_status vrs_suppressions_read(struct vrs_suppressions *suppressions, const char *path);

/* If `marks_use`, every rule that matches is marked as used. */
bool vrs_is_suppressed(struct vrs_suppressions *suppressions, enum vrs_suppressible kind,
                       const vrs_stack *stack, bool marks_use);

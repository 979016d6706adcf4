/* Opens a vendor's runtime, and finds its functions. A runtime is never closed. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct vrs_library_search {
    const char *title;         /* "the CUDA driver" */
    const char *stem;          /* what its file's name begins with */
    const char *const *files;  /* for the dynamic loader, best first; ends with NULL */
    const char *root_variable; /* names a folder with a lib/ in it; may be NULL */
    const char *usual_root;
    const char *remedy;
};

struct vrs_library {
    const struct vrs_library_search *search;
    void *handle;
    const char *missing; /* a function that is needed, and that it lacks */
};

/* Takes the copy that the process has loaded, if there is one. */
vrs_status vrs_library_open(const struct vrs_library_search *search, struct vrs_library *out);

/* NULL if the library lacks it. */
void *vrs_library_find(struct vrs_library *library, const char *name, bool is_needed);

/* An error if a needed function was not found. */
vrs_status vrs_library_check(const struct vrs_library *library);

/* A member that holds a function, and its name for messages. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these declare */
#define VRS_FUNCTION(member, result, ...) \
    struct {                              \
        result (*call)(__VA_ARGS__);      \
        const char *name;                 \
    } member;
/* NOLINTEND(bugprone-macro-parentheses) */

#define VRS_FIND(library, function, text, is_needed) \
    ((function).name = (text), (function).call = vrs_library_find(library, text, is_needed))

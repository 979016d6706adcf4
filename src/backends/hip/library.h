/* Finds the real functions. Python loads their libraries where RTLD_NEXT does not look. */
#pragma once

#include "directory.h"

#define CALLER __builtin_extract_return_addr(__builtin_return_address(0))

/* The copy of a library that the program called first. It is kept loaded. */
struct library {
    const char *name_part; /* which survives the renaming that wheels do */
    void *_Atomic handle;
    atomic_bool is_global;
    struct directory *callers; /* by page: the handle of the copy that code there is linked to */
};

struct original {
    const char *symbol;
    void *_Atomic address;
};

extern struct library hip_library;

/* NULL if the library is not loaded or lacks it; never one of our own. */
void *find_symbol(struct library *library, const char *symbol, const void *caller);

/* The function that the caller would have reached without us, or NULL. A process can hold two
 * copies of a library, and `*is_foreign` tells whether it is in another than the first. */
void *find_original(struct library *library, struct original *original, const void *caller,
                    bool *is_foreign);

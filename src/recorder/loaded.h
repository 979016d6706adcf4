/* What the dynamic loader and the kernel know of the file that holds an address. */
#pragma once

#include "base/build_id.h"

#include <link.h>

struct vrs_loaded {
    uintptr_t bias;   /* an address in memory, less the same address in the file's tables */
    const char *name; /* as it was opened; "" for the program */
    const uint8_t *unwind_index;      /* its .eh_frame_hdr; NULL if it has none */
    const ElfW(Dyn) * dynamic;        /* likewise its dynamic section */
    char build_id[VRS_BUILD_ID_SIZE]; /* "" if it has none */
    const uint8_t *build_id_bits;     /* where that lies in memory */
};

/* The file must not be unloaded meanwhile, which holds if the caller is running inside it. */
bool vrs_loaded_find(uintptr_t address, struct vrs_loaded *out);

/* From the program's own entry in the loader's list, those that were loaded with it; then NULL.
 * dlopen appends to the list, so the part up to the loader's own entry never changes. */
static inline const struct link_map *vrs_next_permanent(const struct link_map *file)
{
    return file->l_addr == _r_debug.r_ldbase ? NULL : file->l_next;
}

/* True only for a file that was loaded with the program, and so is never unloaded. */
bool vrs_loaded_is_permanent(const struct vrs_loaded *loaded);

/* Under the lock: its absolute path, in a buffer that the next call reuses. */
const char *vrs_loaded_path(const struct vrs_loaded *loaded, uintptr_t address);

/* What tells the builds of a file apart when they have no id. Zeros if it cannot be read. */
struct vrs_file_stamp {
    uint64_t size_bytes, modified_ns;
} vrs_file_stamp(const char *path);

/* What shows, with no lock and no word of dlclose, that the same build is loaded at the same place.
 */
struct vrs_loaded_mark {
    const uint8_t *start; /* NULL if nothing can: there is no build id, or glibc is before 2.35 */
    const uint8_t *build_id_bits;
    uint8_t expected[16];
};

struct vrs_loaded_mark vrs_loaded_mark(const struct vrs_loaded *loaded, uintptr_t address);

/* Whether the file at `address` has that mark. As above, it must not be unloaded meanwhile. */
bool vrs_loaded_has_mark(uintptr_t address, const struct vrs_loaded_mark *mark);

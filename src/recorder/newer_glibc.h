/*
 * Functions that the running glibc may have though the one that we were built on lacks them, as
 * with the wheel. Each is NULL where there is none.
 */
#pragma once

#include <dlfcn.h>
#include <string.h>

#if !__GLIBC_PREREQ(2, 32)
const char *strerrordesc_np(int error);
#endif

#if !__GLIBC_PREREQ(2, 35)
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    unsigned long long rest[12]; /* more than any processor's */
};
int _dl_find_object(void *address, struct dl_find_object *out);
#endif

#pragma weak strerrordesc_np
#pragma weak _dl_find_object

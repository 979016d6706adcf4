#include "trace/sysroot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

const char *vrs_sysroot(void)
{
    const char *root = getenv(VRS_ENV_SYSROOT);
    return root && *root ? root : NULL;
}

static bool fits(int length, size_t room)
{
    errno = ENAMETOOLONG;
    return length >= 0 && (size_t)length < room;
}

/* openat2 can do this, but not on the kernels that many clusters run. The root is taken as it is
 * written, since /proc/PID/root would resolve to our own. */
bool vrs_resolve_in_root(const char *root, const char *path, char out[PATH_MAX])
{
    char pending[PATH_MAX], target[PATH_MAX];
    if (!fits(snprintf(out, PATH_MAX, "%s", root), PATH_MAX) ||
        !fits(snprintf(pending, sizeof pending, "%s", path), sizeof pending))
        return false;
    char *const top = out + strlen(root), *end = top;
    unsigned links = 0;
    for (char *rest = pending, *name; (name = strsep(&rest, "/"));) {
        if (!*name || strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0) {
            *(end = strrchr(top, '/') ?: top) = '\0';
            continue;
        }
        size_t room = PATH_MAX - (size_t)(end - out);
        if (!fits(snprintf(end, room, "/%s", name), room))
            return false;
        ssize_t length = readlink(out, target, sizeof target - 1);
        if (length < 0 && errno != EINVAL)
            return false;
        if (length < 0) {
            end += strlen(end);
            continue;
        }
        errno = ELOOP;
        room = sizeof target - (size_t)length;
        if (++links > MAX_LINKS || !fits(snprintf(target + length, room, "/%s", rest ?: ""), room))
            return false;
        rest = memcpy(pending, target, strlen(target) + 1);
        *(end = *rest == '/' ? top : end) = '\0';
    }
    return true;
}

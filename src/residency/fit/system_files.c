#include "residency/fit/system_files.h"

#include "base/scope.h"
#include "base/system.h"
#include "input/number.h"
#include "residency/fit/machine.h"

#include <stdarg.h>

struct vrs_system_path vrs_system_path(const char *format, ...)
{
    struct vrs_system_path path;
    const char *root = secure_getenv(VRS_ENV_MACHINE_ROOT) ?: "";
    char *end = mempcpy(path.text, root, strnlen(root, sizeof path.text - 1));
    va_list args;
    va_start(args, format);
    vsnprintf(end, (size_t)(path.text + sizeof path.text - end), format, args);
    va_end(args);
    return path;
}

bool vrs_system_number(const char *path, const char *key, uint64_t *out)
{
    char text[8192], *rest = vrs_read_small_file(path, text, sizeof text);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (!vrs_starts_with(line, key))
            continue;
        line += strlen(key);
        line += strspn(line, " \t");
        return vrs_take_digits(&line, out);
    }
    return false;
}

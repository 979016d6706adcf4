#include "output/bytes.h"

#include "base/text.h"

void vrs_bytes_add_name(struct vrs_bytes *bytes, const char *name, const char *reserved)
{
    const char *plain = name;
    while (*name) {
        size_t length = *reserved && strchr(reserved, *name) ? 0 : vrs_printable_length(name);
        if (length) {
            name += length;
            continue;
        }
        char escape[sizeof "\\xff"];
        vrs_bytes_add(bytes, plain, (size_t)(name - plain));
        vrs_bytes_add(bytes, escape,
                      (size_t)snprintf(escape, sizeof escape, "\\x%02x", (uint8_t)*name));
        plain = ++name;
    }
    vrs_bytes_add(bytes, plain, (size_t)(name - plain));
}

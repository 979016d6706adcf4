#include "import/kin.h"

#define DIGITS "0123456789"

enum aspect {
    WHOLE = 0,
    NO_SUFFIX = 1 << 0,
    NO_DIGITS = 1 << 1,
};

static struct vrs_digest digest_of(const char *path, size_t length, unsigned aspect)
{
    const char *end = path + length, *name = vrs_file_name(path);
    if (aspect & NO_SUFFIX)
        end = memrchr(name, '.', (size_t)(end - name)) ?: end;
    struct vrs_digest digest = {aspect};
    for (const char *at = path; at < end; at += strspn(at, DIGITS)) {
        size_t count =
            vrs_min(aspect & NO_DIGITS ? strcspn(at, DIGITS) : length, (size_t)(end - at));
        digest = vrs_digest_bytes(digest, at, count);
        at += count;
    }
    return digest;
}

static bool has(const struct vrs_kin *kin, const char *path, size_t length, unsigned aspect)
{
    struct vrs_digest key = digest_of(path, length, aspect);
    return vrs_map_get(&kin->names, key.low, key.high);
}

void vrs_kin_deinit(struct vrs_kin *kin)
{
    vrs_map_deinit(&kin->names);
}

bool vrs_kin_add(struct vrs_kin *kin, const char *path)
{
    for (unsigned aspect = WHOLE; aspect <= (NO_SUFFIX | NO_DIGITS); aspect++) {
        struct vrs_digest key = digest_of(path, strlen(path), aspect);
        if (!vrs_map_put(&kin->names, key.low, key.high, true))
            return false;
    }
    return true;
}

bool vrs_kin_has_sibling(const struct vrs_kin *kin, const char *path)
{
    return has(kin, path, strlen(path), NO_DIGITS);
}

bool vrs_kin_lacks_export(const struct vrs_kin *kin, const char *path)
{
    return has(kin, path, strlen(path), NO_SUFFIX | NO_DIGITS) &&
           !has(kin, path, strlen(path), NO_SUFFIX);
}

bool vrs_kin_has_unpacked(const struct vrs_kin *kin, const char *path)
{
    return (vrs_ends_with(path, ".gz") || vrs_ends_with(path, ".zst")) &&
           has(kin, path, (size_t)(strrchr(path, '.') - path), WHOLE);
}

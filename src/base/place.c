#include "base/place.h"

#include "base/scope.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum {
    MAX_LINKS = 40, /* as in the kernel */
    HANDLE = O_PATH | O_NOFOLLOW | O_CLOEXEC,
};

struct walk {
    struct vrs_place *place;
    char *rest; /* it ends where `unwalked` ends, so that a link's target can go in front */
    uid_t folder_owner;
    bool is_exposed; /* others may write in this folder, or in one on the way to it */
    bool keeps_kernel_link;
    unsigned links;
};

static bool fail(int error)
{
    errno = error;
    return false;
}

/* O_DIRECTORY also makes an automounter mount it. */
static bool enter(struct walk *walk, int parent, const char *name)
{
    int folder = openat(parent, name, HANDLE | O_DIRECTORY);
    if (folder < 0)
        return false;
    vrs_place_deinit(walk->place);
    walk->place->folder = folder;
    struct stat status;
    if (fstat(folder, &status) != 0)
        return false;
    walk->folder_owner = status.st_uid;
    walk->is_exposed = (walk->is_exposed && *name != '/') || status.st_mode & (S_IWGRP | S_IWOTH);
    return true;
}

/* Somebody's link in their own home is part of the machine's layout; in /tmp it is bait. */
static bool is_trusted(const struct walk *walk, uid_t owner)
{
    return owner == geteuid() || owner == 0 || (owner == walk->folder_owner && !walk->is_exposed);
}

/* Puts the link's target in the place of `name`. The owner and the target are read through one
 * descriptor, so they are those of one link. */
static bool follow(struct walk *walk, char *name)
{
    struct vrs_place *place = walk->place;
    struct stat status;
    VRS_AUTO_CLOSE int link = openat(place->folder, name, HANDLE);
    if (link < 0 || fstat(link, &status) != 0)
        return false;
    if (!S_ISLNK(status.st_mode))
        return fail(ENOTDIR);
    place->met_planted_link = !is_trusted(walk, status.st_uid);
    if (place->met_planted_link)
        return fail(EACCES);
    if (++walk->links > MAX_LINKS)
        return fail(ELOOP);

    char *end = name + strlen(name);
    ssize_t length = readlinkat(link, "", place->unwalked, (size_t)(end - place->unwalked));
    if (length < 0)
        return false;
    if (length == end - place->unwalked)
        return fail(ENAMETOOLONG);
    if (end != walk->rest)
        *end = '/';
    walk->rest = memmove(end - length, place->unwalked, (size_t)length);
    return *walk->rest != '/' || enter(walk, AT_FDCWD, "/");
}

static bool descend(struct walk *walk, char *name, bool makes_folders)
{
    struct vrs_place *place = walk->place;
    place->folder_is_new = false;
    if (enter(walk, place->folder, name))
        return true;
    if (errno == ENOENT && makes_folders) {
        place->folder_is_new = mkdirat(place->folder, name, 0777) == 0;
        if ((place->folder_is_new || errno == EEXIST) && enter(walk, place->folder, name))
            return true;
    }
    return errno == ENOTDIR && follow(walk, name);
}

static bool is_link(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
}

/* Such as /proc/self/fd/1. Nobody can plant one, and its text need not be a path. */
static bool has_kernel_links(int folder)
{
    struct statfs system;
    return fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool walk_to_last_name(struct walk *walk, bool makes_folders)
{
    for (bool goes_on = true; goes_on;) {
        char *name = walk->rest + strspn(walk->rest, "/");
        walk->rest = strchrnul(name, '/');
        if (*walk->rest) {
            *walk->rest++ = '\0';
            goes_on = descend(walk, name, makes_folders);
        } else if (is_link(walk->place->folder, name) &&
                   !(walk->keeps_kernel_link && has_kernel_links(walk->place->folder))) {
            goes_on = follow(walk, name);
        } else {
            walk->place->name = *name ? name : ".";
            return true;
        }
    }
    return false;
}

static bool walk_path(struct walk *walk, const char *path, bool makes_folders)
{
    struct vrs_place *place = walk->place;
    place->folder = -1;
    place->folder_is_new = place->met_planted_link = false;
    size_t size = strlen(path) + 1;
    if (size > sizeof place->unwalked)
        return fail(ENAMETOOLONG);
    walk->rest = memcpy(place->unwalked + sizeof place->unwalked - size, path, size);
    if (enter(walk, AT_FDCWD, *path == '/' ? "/" : ".") && walk_to_last_name(walk, makes_folders))
        return true;
    vrs_place_deinit(place);
    return false;
}

bool vrs_place_init(struct vrs_place *place, const char *path, bool makes_folders)
{
    return walk_path(&(struct walk){place}, path, makes_folders);
}

int vrs_place_open(struct vrs_place *place, const char *path, int flags)
{
    if (!walk_path(&(struct walk){place, .keeps_kernel_link = true}, path, false))
        return -1;
    flags |= has_kernel_links(place->folder) ? 0 : O_NOFOLLOW;
    return openat(place->folder, place->name, flags | O_CLOEXEC, 0666);
}

void vrs_place_deinit(struct vrs_place *place)
{
    int saved_errno = errno;
    vrs_close_at(&place->folder);
    place->folder = -1;
    errno = saved_errno;
}

/* The host's memory and its disk. */
#include "base/scope.h"
#include "residency/fit/machine.h"
#include "residency/fit/system_files.h"

#include <sys/statvfs.h>

static const struct cgroup_version {
    const char *file_system, *controller;
    const char *limit_file, *usage_file, *cache_keys[2];
} cgroup_versions[] = {
    {"cgroup2", "", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {"cgroup",
     "memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

/* The whole of a file, or NULL. Free it. */
static char *read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    VRS_AUTO_FREE char *text = NULL;
    size_t size = 0;
    bool is_read = getdelim(&text, &size, '\0', file) > 0;
    fclose(file);
    return is_read ? vrs_take(text) : NULL;
}

static bool list_has(char *list, const char *wanted)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, wanted) == 0)
            return true;
    return false;
}

/* In the lines of /proc/self/cgroup, which are ID:CONTROLLERS:PATH. */
static const char *find_group(char *lines, const struct cgroup_version *version)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && list_has(controllers, version->controller))
            return line;
    }
    return NULL;
}

static void lower(vrs_observed *figure, uint64_t bytes, enum vrs_certainty kind, const char *source)
{
    if (figure->status != VRS_AVAILABLE || bytes < (uint64_t)figure->value)
        *figure = vrs_observed_bytes(bytes, kind, source);
}

/* A group is charged for the files that it has read, and the kernel gives that back on demand. */
static void apply_limit(const struct cgroup_version *version, const char *mount, const char *group,
                        struct vrs_capacity *host)
{
    uint64_t limit_bytes, inherited_bytes, used_bytes = 0;
    struct vrs_system_path statistics = vrs_system_path("%s%s/memory.stat", mount, group);
    if (!vrs_system_number(vrs_system_path("%s%s/%s", mount, group, version->limit_file).text, "",
                           &limit_bytes))
        return;
    /* Version 1 tells of limits above the mount too. */
    if (vrs_system_number(statistics.text, "hierarchical_memory_limit ", &inherited_bytes))
        limit_bytes = vrs_min(limit_bytes, inherited_bytes);
    if (limit_bytes > INT64_MAX / 2) /* its way to say that there is none */
        return;
    vrs_system_number(vrs_system_path("%s%s/%s", mount, group, version->usage_file).text, "",
                      &used_bytes);
    for (size_t i = 0; i < VRS_COUNT(version->cache_keys); i++) {
        uint64_t cache_bytes;
        if (vrs_system_number(statistics.text, version->cache_keys[i], &cache_bytes))
            used_bytes = vrs_excess(used_bytes, cache_bytes);
    }
    lower(&host->total, limit_bytes, VRS_EXACT, "the control group's limit");
    lower(&host->free, vrs_excess(limit_bytes, used_bytes), VRS_OBSERVATIONAL,
          "the control group's limit, less what it uses");
}

/* The mount shows the hierarchy from `root` down, which in a container is its own group. */
static void apply_limits(const struct cgroup_version *version, const char *mount, const char *root,
                         const char *own_group, struct vrs_capacity *host)
{
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    char group[PATH_MAX];
    snprintf(group, sizeof group, "%s", strncmp(own_group, root, hidden) ? "" : own_group + hidden);
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        apply_limit(version, mount, group, host);
    }
}

static void apply_cgroup(const struct cgroup_version *version, struct vrs_capacity *host)
{
    VRS_AUTO_FREE char *groups = read_text(vrs_system_path("/proc/self/cgroup").text);
    VRS_AUTO_FREE char *mounts = read_text(vrs_system_path("/proc/self/mountinfo").text);
    const char *group = find_group(groups, version);
    for (char *lines = mounts, *line; group && (line = strsep(&lines, "\n"));) {
        char root[1024], mount[1024], file_system[16], options[256]; /* see proc(5) */
        const char *tail = strstr(line, " - ");
        if (tail && sscanf(line, "%*s %*s %*s %1023s %1023s", root, mount) == 2 &&
            sscanf(tail, " - %15s %*s %255s", file_system, options) == 2 &&
            strcmp(file_system, version->file_system) == 0 &&
            (!*version->controller || list_has(options, version->controller)))
            apply_limits(version, mount, root, group, host);
    }
}

static vrs_observed read_meminfo(const char *key, enum vrs_certainty kind)
{
    uint64_t kib;
    return vrs_system_number(vrs_system_path("/proc/meminfo").text, key, &kib)
               ? vrs_observed_bytes(kib << 10, kind, "/proc/meminfo")
               : vrs_unavailable("/proc/meminfo does not give it");
}

struct vrs_capacity vrs_host_capacity(void)
{
    struct vrs_capacity host = {.total = read_meminfo("MemTotal:", VRS_EXACT),
                                .free = read_meminfo("MemAvailable:", VRS_OBSERVATIONAL)};
    for (size_t i = 0; i < VRS_COUNT(cgroup_versions); i++)
        apply_cgroup(&cgroup_versions[i], &host);
    return host;
}

struct vrs_capacity vrs_disk_capacity(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0) {
        vrs_observed unknown = vrs_unavailable("the file system does not give its size");
        return (struct vrs_capacity){.total = unknown, .free = unknown};
    }
    const char *source = "the model's file system";
    return (struct vrs_capacity){
        .total = vrs_observed_bytes(disk.f_blocks * disk.f_frsize, VRS_EXACT, source),
        .free = vrs_observed_bytes(disk.f_bavail * disk.f_frsize, VRS_OBSERVATIONAL, source)};
}

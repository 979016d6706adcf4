#include "search.h"

#include "library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#define FILE_PREFIX "libcupti.so."
#define IN_PACKAGES "nvidia/{cu[0-9]*,cuda_cupti}/lib"
#define IN_PREFIX                                                                      \
    "{lib/python3*/{site,dist}-packages/" IN_PACKAGES ",extras/CUPTI/lib64,lib64,lib," \
    "targets/*/lib}"

enum {
    OLDEST_MAJOR = 11,
    NEWEST_MAJOR = 13,
};

struct search {
    void *library;
    int driver_major;
    char passed_over[PATH_MAX + 128]; /* the first that was found and could not be used, and why */
};

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* 0 if the name does not say. */
static long major_of(const char *path)
{
    const char *at = strstr(file_name(path), ".so.");
    long major = at ? strtol(at + strlen(".so."), NULL, 10) : 0;
    return major < 100 ? major : 0; /* beyond that, it is a year */
}

static bool try_file(struct search *search, const char *path)
{
    search->library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    return search->library != NULL;
}

static void pass_over(struct search *search, const char *what, const char *why)
{
    if (!*search->passed_over)
        snprintf(search->passed_over, sizeof search->passed_over, " (%s%s)", what, why);
}

/* Takes the newest that suits the driver, in the folders that match a pattern below a root. */
static void try_below(struct search *search, const char *root, size_t root_length,
                      const char *folders)
{
    char pattern[2 * PATH_MAX + 256], *end = pattern;
    if (search->library || !root_length || root_length >= PATH_MAX)
        return;
    for (size_t i = 0; i < root_length; *end++ = root[i++])
        if (strchr("\\*?[]{},", root[i]))
            *end++ = '\\';
    snprintf(end, 256, "/%s/" FILE_PREFIX "[0-9]*", folders);

    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return;
    for (int wanted = NEWEST_MAJOR; wanted >= OLDEST_MAJOR; wanted--) {
        for (size_t i = 0; i < found.gl_pathc && !search->library; i++) {
            const char *path = found.gl_pathv[i];
            long major = major_of(path);
            if (major > NEWEST_MAJOR)
                pass_over(search, path, " is too new for this vramscope");
            else if (major == wanted && major > search->driver_major)
                pass_over(search, path, " is too new for the driver");
            else if (major == wanted && !try_file(search, path))
                pass_over(search, dlerror(), "");
        }
    }
    globfree(&found);
}

static void try_folder(struct search *search, const char *root, const char *folders)
{
    try_below(search, root, root ? strlen(root) : 0, folders);
}

static void try_list(struct search *search, const char *variable, const char *folders)
{
    for (const char *at = secure_getenv(variable); at && *at; at += strspn(at, ":")) {
        size_t length = strcspn(at, ":");
        try_below(search, at, length, folders);
        at += length;
    }
}

static void try_beside(struct search *search, const char *file, const char *folders)
{
    try_below(search, file, file ? (size_t)(file_name(file) - file) : 0, folders);
}

/* The paths of the loaded files, each ending in 0. No file may be opened while they are walked. */
struct loaded {
    char *paths;
    size_t size;
};

static int add_path(struct dl_phdr_info *file, size_t size, void *stream)
{
    (void)size;
    fwrite(file->dlpi_name, 1, strlen(file->dlpi_name) + 1, stream);
    return 0;
}

static struct loaded list_loaded(void)
{
    struct loaded loaded = {0};
    FILE *stream = open_memstream(&loaded.paths, &loaded.size);
    if (stream)
        dl_iterate_phdr(add_path, stream);
    if (stream && fclose(stream) != 0)
        loaded.size = 0;
    return loaded;
}

#define each_path(path, loaded)                \
    for (const char *(path) = (loaded)->paths; \
         (path) && (path) < (loaded)->paths + (loaded)->size; (path) += strlen(path) + 1)

/* The program may yet load its own copy, and would then get ours. So its own is looked for first.
 */
static void try_programs_own(struct search *search, const struct loaded *loaded)
{
    each_path(path, loaded) if (starts_with(file_name(path), "libcudart"))
        try_beside(search, path, "{.,../../cuda_cupti/lib,../extras/CUPTI/lib64}");

    const char *tried = "";
    each_path(path, loaded)
    {
        const char *end = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");
        size_t length = end ? (size_t)(end - path) + strlen("/site-packages") : 0;
        if (length && strncmp(path, tried, length) != 0)
            try_below(search, tried = path, length, IN_PACKAGES);
    }
    /* By the name that it was run by: a virtual environment's python is a link out of it. */
    try_beside(search, (const char *)getauxval(AT_EXECFN), "../" IN_PREFIX);
    try_list(search, "PYTHONPATH", IN_PACKAGES);
    try_folder(search, secure_getenv("VIRTUAL_ENV"), IN_PREFIX);
    try_folder(search, secure_getenv("CONDA_PREFIX"), IN_PREFIX);
}

static void try_machines(struct search *search)
{
    static const char *const names[] = {FILE_PREFIX "13", FILE_PREFIX "12", FILE_PREFIX "11.8"};
    try_list(search, "LD_LIBRARY_PATH", ".");
    for (int i = 0; i < (int)COUNT_OF(names) && !search->library; i++)
        if (NEWEST_MAJOR - i <= search->driver_major)
            try_file(search, names[i]);
    try_folder(search, secure_getenv("CUDA_HOME"), IN_PREFIX);
    try_folder(search, secure_getenv("CUDA_PATH"), IN_PREFIX);
    try_folder(search, "/", "{usr/local/cuda,usr/local/cuda-*,opt/cuda}/" IN_PREFIX);
    try_folder(search, secure_getenv("HOME"), ".local/" IN_PREFIX);
}

/* The one function of the driver that needs no cuInit, inside which we are. */
static int driver_major(void)
{
    void *driver = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(cuDriverGetVersion) *get_version;
    int version = 0;
    if (driver && BIND(driver, get_version, "cuDriverGetVersion"))
        get_version(&version);
    return version / 1000 ?: NEWEST_MAJOR;
}

vrs_status find_cupti(void **out)
{
    struct search search = {.driver_major = driver_major()};
    struct loaded loaded = list_loaded();
    /* Two copies in one process would fight over the driver. One that is newer than the driver may
     * crash at its first call. */
    bool is_barred = false;
    each_path(path, &loaded)
    {
        if (search.library || is_barred || !starts_with(file_name(path), "libcupti"))
            continue;
        is_barred = major_of(path) > search.driver_major;
        if (is_barred)
            pass_over(&search, path, ", which the program has loaded, is too new for the driver");
        else
            try_file(&search, path);
    }

    const char *named = secure_getenv(CUPTI_VARIABLE);
    bool is_named = named && *named;
    if (!is_named && !is_barred) {
        try_programs_own(&search, &loaded);
        try_machines(&search);
    }
    free(loaded.paths);
    if (!search.library && is_named && !try_file(&search, named))
        return vrs_set_error(VRS_ERROR_NOT_FOUND,
                             "the libcupti that " CUPTI_VARIABLE " names cannot be loaded: %s",
                             dlerror());
    if ((*out = search.library))
        return VRS_OK;
    const char *package = search.driver_major >= 13   ? "nvidia-cuda-cupti==13.*"
                          : search.driver_major == 12 ? "nvidia-cuda-cupti-cu12"
                                                      : "nvidia-cuda-cupti-cu11";
    return vrs_set_error(VRS_ERROR_NOT_FOUND,
                         "no usable libcupti was found%s. Install the CUDA toolkit or "
                         "`pip install '%s'`, or give its path in " CUPTI_VARIABLE,
                         search.passed_over, package);
}

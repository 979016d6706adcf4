#include "trace/object_file.h"

#include "base/build_id.h"
#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/sysroot.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#define DEBUG_ROOT "/usr/lib/debug"

static __thread bool has_run_out;

bool vrs_object_ran_out_of_memory(void)
{
    bool answer = has_run_out || errno == ENOMEM;
    has_run_out = false;
    errno = 0;
    return answer;
}

static bool has_build_id(int fd, const char *wanted)
{
    char id[VRS_BUILD_ID_SIZE] = "";
    const void *bits;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bits) : 0;
    has_run_out |= errno == ENOMEM;
    if (size > 0)
        vrs_format_build_id(bits, (size_t)size, id);
    elf_end(elf);
    return strcmp(id, wanted) == 0;
}

/* -1 with errno set if it cannot be opened, and with ESTALE if it is another build. The path comes
 * from a trace, so it may name anything, a pipe included. */
static int open_if_same_build(const char *path, const struct vrs_module *module)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    uint64_t modified_ns =
        (uint64_t)status.st_mtim.tv_sec * VRS_NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    errno = ESTALE;
    int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || (module->build_id ? has_build_id(fd, module->build_id)
                                    : module->size_bytes == (uint64_t)status.st_size &&
                                          module->modified_ns == modified_ns))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

/* What was mounted into a container, such as the driver or the user's own code, is not in its
 * image. So this machine's file is tried too; errno is still that of the first. */
static int open_same_build(const char *path, const struct vrs_module *module)
{
    const char *root = vrs_sysroot();
    if (!root)
        return open_if_same_build(path, module);
    char inside[PATH_MAX];
    int fd = vrs_resolve_in_root(root, path, inside) ? open_if_same_build(inside, module) : -1;
    int error = errno;
    if (fd < 0)
        fd = open_if_same_build(path, module);
    errno = error;
    return fd;
}

/* A distribution's debug package outlives an upgrade of the binary. */
static int open_by_build_id(const struct vrs_module *module)
{
    const char *id = module->build_id;
    if (!id || strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
        return -1;
    char path[PATH_MAX];
    snprintf(path, sizeof path, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
    return open_same_build(path, module);
}

static int open_by_debug_link(const struct vrs_module *module, const char *link)
{
    static const struct {
        const char *root, *subfolder;
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    int fd = -1, folder_length = (int)(vrs_file_name(module->path) - module->path);
    for (size_t i = 0; fd < 0 && i < VRS_COUNT(places); i++) {
        char candidate[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s%.*s%s%s", places[i].root, folder_length,
                 module->path, places[i].subfolder, link);
        fd = strcmp(candidate, module->path) != 0 ? open_same_build(candidate, module) : -1;
    }
    return fd;
}

/* The file into which dwz moved what a package's debug files have in common. libdw itself follows a
 * relative link to one. */
static int open_common_debug_file(Dwarf *dwarf)
{
    const char *path;
    const void *bits;
    ssize_t size = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &bits) : 0;
    if (size <= 0)
        return -1;
    char id[VRS_BUILD_ID_SIZE];
    vrs_format_build_id(bits, (size_t)size, id);
    struct vrs_module common = {.build_id = id};
    int fd = open_by_build_id(&common);
    return fd < 0 && *path == '/' ? open_same_build(path, &common) : fd;
}

/* libdw's standard search would also download from a debuginfod server, silently and at length. */
static int find_debug_file(Dwfl_Module *loaded, void **userdata, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word link_crc, char **found)
{
    (void)name, (void)base, (void)path, (void)link_crc, (void)found;
    has_run_out |= errno == ENOMEM;
    Dwarf_Addr bias;
    dwfl_module_info(loaded, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    if (bias !=
        (Dwarf_Addr)-1) /* it has its own debug file, and asks for the one that that names */
        return open_common_debug_file(dwfl_module_getdwarf(loaded, &bias));

    const struct vrs_module *module = *userdata;
    int fd = open_by_build_id(module);
    return fd < 0 && link && module->build_id ? open_by_debug_link(module, link) : fd;
}

static vrs_status say_why_not(const char *path, int error)
{
    const char *root = vrs_sysroot();
    if (root && error == ESTALE)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "%s in %s is not the build that ran", path, root);
    if (root)
        return vrs_fail(VRS_ERROR_IO, "%s cannot be read in %s (%s)", path, root, strerror(error));
    if (error == ESTALE)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "%s has been rebuilt since the run", path);
    return vrs_fail(VRS_ERROR_IO, "%s cannot be read (%s%s)", path, strerror(error),
                    error == ENOENT ? "; --sysroot finds a container's files" : "");
}

vrs_status vrs_object_file_load(const struct vrs_module *module, Dwfl **session, Dwfl_Module **out)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    *session = dwfl_begin(&callbacks); /* this also initialises libelf */
    if (!*session)
        return vrs_out_of_memory();

    int fd = open_same_build(module->path, module), error = errno;
    if (fd < 0)
        fd = open_by_build_id(module);
    if (fd < 0)
        return say_why_not(module->path, error);

    *out = dwfl_report_elf(*session, vrs_file_name(module->path), module->path, fd, 0, true);
    if (!*out) {
        close(fd);
        return vrs_fail(VRS_ERROR_FORMAT, "%s cannot be read (%s)", module->path, dwfl_errmsg(-1));
    }
    void **userdata;
    dwfl_module_info(*out, &userdata, NULL, NULL, NULL, NULL, NULL, NULL);
    *userdata = (void *)module;
    dwfl_report_end(*session, NULL, NULL);
    return VRS_OK;
}

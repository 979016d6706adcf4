#include "recorder/loaded.h"

#include "base/scope.h"
#include "base/system.h"
#include "recorder/newer_glibc.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum {
    SMALLEST_PAGE = 4096
};

static void read_build_id(const ElfW(Phdr) * segment, struct vrs_loaded *loaded)
{
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    const char *at = (const char *)(loaded->bias + segment->p_vaddr), *end = at + segment->p_memsz;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        const char *bits = at + vrs_round_up(sizeof *note + note->n_namesz, alignment);
        if (bits + note->n_descsz > end)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4)) {
            loaded->build_id_bits = (const uint8_t *)bits;
            vrs_format_build_id(loaded->build_id_bits, note->n_descsz, loaded->build_id);
        }
        at = bits + vrs_round_up(note->n_descsz, alignment);
    }
}

static bool holds(const struct dl_phdr_info *file, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD &&
            address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

struct search {
    uintptr_t address;
    struct vrs_loaded *out;
};

static int try_file(struct dl_phdr_info *file, size_t size, void *argument)
{
    (void)size;
    const struct search *search = argument;
    if (!holds(file, search->address))
        return 0;
    *search->out = (struct vrs_loaded){.bias = file->dlpi_addr, .name = file->dlpi_name};
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && holds(file, start))
            read_build_id(segment, search->out);
        else if (segment->p_type == PT_GNU_EH_FRAME && holds(file, start))
            search->out->unwind_index = (const uint8_t *)start;
        else if (segment->p_type == PT_DYNAMIC && holds(file, start))
            search->out->dynamic = (const ElfW(Dyn) *)start;
    }
    return 1;
}

bool vrs_loaded_find(uintptr_t address, struct vrs_loaded *out)
{
    struct search search = {address, out};
    if (!_dl_find_object)
        return dl_iterate_phdr(try_file, &search);
    /* This takes no lock, so it works in a child that was forked while another thread held the
     * loader's. A file's mapping nearly always begins with its ELF header. */
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    const ElfW(Ehdr) *elf = found.dlfo_map_start;
    if (!memcmp(elf->e_ident, ELFMAG, SELFMAG) &&
        elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) <= SMALLEST_PAGE) {
        struct dl_phdr_info file = {.dlpi_addr = found.dlfo_link_map->l_addr,
                                    .dlpi_name = found.dlfo_link_map->l_name,
                                    .dlpi_phdr = (const void *)((const char *)elf + elf->e_phoff),
                                    .dlpi_phnum = elf->e_phnum};
        return try_file(&file, sizeof file, &search);
    }
    return dl_iterate_phdr(try_file, &search);
}

bool vrs_loaded_is_permanent(const struct vrs_loaded *loaded)
{
    const struct link_map *file = _r_debug.r_map;
    while (file && file->l_name != loaded->name)
        file = vrs_next_permanent(file);
    return file != NULL;
}

/* The path in a line of /proc/self/maps, if that line's range holds the address. */
static const char *mapped_path(char *line, uintptr_t address)
{
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16);
    if (*rest != '-' || address < start || address >= strtoull(rest + 1, &rest, 16))
        return NULL;
    if (vrs_ends_with(rest, " (deleted)"))
        rest[strlen(rest) - strlen(" (deleted)")] = '\0';
    return strchr(rest, '/');
}

/* A relative name was relative to a directory that the program may have left, so ask the kernel. */
const char *vrs_loaded_path(const struct vrs_loaded *loaded, uintptr_t address)
{
    static char lines[PATH_MAX + 256];
    if (loaded->name[0] == '/' && !vrs_starts_with(loaded->name, "/proc/"))
        return loaded->name;

    VRS_AUTO_CLOSE int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t filled = 0;
    ssize_t count;
    while (fd >= 0 && (count = read(fd, lines + filled, sizeof lines - filled)) > 0) {
        char *line = lines, *end = lines + filled + count, *newline;
        for (; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            const char *path = mapped_path(line, address);
            if (path)
                return path;
        }
        filled = (size_t)(end - line);
        memmove(lines, line, filled);
    }
    return *loaded->name ? loaded->name : (const char *)getauxval(AT_EXECFN) ?: "";
}

struct vrs_file_stamp vrs_file_stamp(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return (struct vrs_file_stamp){(uint64_t)status.st_size,
                                   (uint64_t)status.st_mtim.tv_sec * VRS_NS_PER_SECOND +
                                       (uint64_t)status.st_mtim.tv_nsec};
}

static const uint8_t *mapping_start(uintptr_t address)
{
    struct dl_find_object found;
    if (_dl_find_object && _dl_find_object((void *)address, &found) == 0)
        return found.dlfo_map_start;
    return NULL;
}

/* Of another file at the same place, only the first page is sure to be there to read. */
struct vrs_loaded_mark vrs_loaded_mark(const struct vrs_loaded *loaded, uintptr_t address)
{
    struct vrs_loaded_mark mark = {mapping_start(address), loaded->build_id_bits};
    if (!mark.start || !*loaded->build_id ||
        (uintptr_t)mark.build_id_bits - (uintptr_t)mark.start >
            SMALLEST_PAGE - sizeof mark.expected)
        return (struct vrs_loaded_mark){0};
    memcpy(mark.expected, mark.build_id_bits, sizeof mark.expected);
    return mark;
}

bool vrs_loaded_has_mark(uintptr_t address, const struct vrs_loaded_mark *mark)
{
    return mark->start && mapping_start(address) == mark->start &&
           memcmp(mark->build_id_bits, mark->expected, sizeof mark->expected) == 0;
}

/*
 * Code that takes HIP's functions from dlsym on the runtime's handle never comes through ours, and
 * its kernels must not pass for idle time. The calls cannot be seen, but such code can be.
 */
#include "handles.h"
#include "library.h"
#include "runtime.h"

#include <link.h>
#include <pthread.h>
#include <stdio.h>

enum {
    LARGEST_SEARCHED_BYTES = 8 << 20 /* what loads functions by name is small */
};

struct survey {
    bool is_linked;
    char culprit[256];
};

static atomic_bool is_marked;
static pthread_mutex_t searching = PTHREAD_MUTEX_INITIALIZER;

void lock_search(void)
{
    pthread_mutex_lock(&searching);
}

void unlock_search(void)
{
    pthread_mutex_unlock(&searching);
}

void mark_incomplete(const char *culprit)
{
    if (atomic_exchange(&is_marked, true))
        return;
    KEEP_ERRNO;
    notify("HIP activity is incomplete: vramscope cannot see the work of %s. What looks like idle "
           "time may be its kernels, and its memory may be missing.",
           culprit);
    if (!memory_only)
        RECORD(VRS_EVENT_LOST, vrs_lost_event, .type = VRS_EVENT_ACTIVITY);
}

struct bytes {
    const char *start;
    size_t size;
};

/* Not memmem, which a sanitizer would stop between the program's variables. */
__attribute__((no_sanitize("address"))) static const char *find_text(struct bytes in,
                                                                     const char *text, size_t size)
{
    for (size_t at = 0; at + size <= in.size; at++) {
        size_t same = 0;
        while (same < size && in.start[at + same] == text[same])
            same++;
        if (same == size)
            return in.start + at;
    }
    return NULL;
}

static bool has_name(struct bytes in, const char *name)
{
    return find_text(in, name, strlen(name) + 1);
}

/* The names of what the file imports, exports and links. */
static struct bytes dynamic_strings(const struct dl_phdr_info *file, bool *links_runtime)
{
    const ElfW(Dyn) *tags = NULL;
    for (int i = 0; i < file->dlpi_phnum; i++)
        if (file->dlpi_phdr[i].p_type == PT_DYNAMIC)
            tags = (const void *)(file->dlpi_addr + file->dlpi_phdr[i].p_vaddr);
    struct bytes strings = {0};
    for (const ElfW(Dyn) *tag = tags; tag && tag->d_tag != DT_NULL; tag++) {
        ElfW(Addr) value = tag->d_un.d_ptr; /* which the loader may have relocated */
        if (tag->d_tag == DT_STRTAB)
            strings.start =
                (const char *)(value < file->dlpi_addr ? file->dlpi_addr + value : value);
        else if (tag->d_tag == DT_STRSZ)
            strings.size = value;
    }
    for (const ElfW(Dyn) *tag = tags; strings.start && tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == DT_NEEDED &&
            strstr(strings.start + tag->d_un.d_val, hip_library.name_part))
            *links_runtime = true;
    return strings;
}

static bool names_a_launch(struct bytes in)
{
    return has_name(in, "hipModuleLaunchKernel") || has_name(in, "hipLaunchKernel") ||
           has_name(in, "hipGetProcAddress");
}

/* It calls dlsym, and has the name of a launching function among its constants. */
static bool fetches_launches(const struct dl_phdr_info *file, struct bytes strings)
{
    if (strings.size > LARGEST_SEARCHED_BYTES || !has_name(strings, "dlsym") ||
        has_name(strings, "hipGetProcAddress"))
        return false;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        struct bytes rest = {(const char *)(file->dlpi_addr + part->p_vaddr), part->p_filesz};
        if (part->p_type != PT_LOAD || (part->p_flags & (PF_R | PF_W)) != PF_R ||
            rest.size > LARGEST_SEARCHED_BYTES)
            continue;
        size_t skipped = WORD(strings.start) + strings.size - WORD(rest.start);
        if (skipped <= rest.size)
            rest = (struct bytes){rest.start + skipped, rest.size - skipped};
        if (names_a_launch(rest))
            return true;
    }
    return false;
}

/* These know HIP's names for other reasons. */
static bool is_a_tool(const char *name)
{
    return starts_with(name, "libvramscope") || starts_with(name, "libroctracer") ||
           starts_with(name, "librocprof");
}

static bool is_new(const struct dl_phdr_info *file)
{
    static struct directory searched;
    HOLD_HANDLES;
    if (directory_find(&searched, file->dlpi_phdr))
        return false;
    directory_put(&searched, file->dlpi_phdr, NULL, 0);
    return true;
}

static int find_runtime(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(basename(file->dlpi_name), hip_library.name_part) != NULL;
}

static int survey_file(struct dl_phdr_info *file, size_t size, void *data)
{
    struct survey *survey = data;
    const char *name = *file->dlpi_name ? basename(file->dlpi_name) : program_invocation_short_name;
    if (find_runtime(file, size, NULL) || is_a_tool(name))
        return 0;
    struct bytes strings = dynamic_strings(file, &survey->is_linked);
    if (own.is_bound && strings.start && is_new(file) && fetches_launches(file, strings))
        snprintf(survey->culprit, sizeof survey->culprit,
                 "%.200s, which takes HIP's functions from dlsym", name);
    return 0;
}

void look_for_unseen_calls(void)
{
    if (is_marked)
        return;
    struct survey survey = {0};
    lock_search();
    bool has_runtime = dl_iterate_phdr(find_runtime, NULL);
    if (has_runtime)
        dl_iterate_phdr(survey_file, &survey);
    unlock_search();
    if (*survey.culprit)
        mark_incomplete(survey.culprit);
    else if (has_runtime && !survey.is_linked && !own.is_bound)
        mark_incomplete("code that opened the runtime and takes its functions from dlsym");
}

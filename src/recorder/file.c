#include "recorder/file.h"

#include "base/pages.h"
#include "base/place.h"
#include "base/system.h"
#include "recorder/descriptor.h"
#include "recorder/newer_glibc.h"
#include "recorder/recorder.h"
#include "trace/encode.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

static struct {
    pid_t pid;
    char path[PATH_MAX];
    struct vrs_descriptor descriptor;
    struct vrs_file_header *header; /* its mapping; NULL if the file is not mapped */
    atomic_bool exists, is_named, was_missed;
    uint64_t extent;
    _Atomic uint64_t lost_events;
    atomic_int ending;
} file;

static struct vrs_descriptor original_stderr;

void vrs_file_init(void)
{
    file.pid = getpid();
    original_stderr = vrs_descriptor_of(STDERR_FILENO);
}

void vrs_file_in_child(void)
{
    if (file.exists && vrs_descriptor_holds(&file.descriptor))
        close(file.descriptor.fd);
    vrs_pages_free(file.header, (size_t)getpagesize());
    memset(&file, 0, sizeof file);
    file.pid = getpid();
}

bool vrs_file_exists(void)
{
    return file.exists;
}

const char *vrs_file_path(void)
{
    return file.path;
}

void vrs_chunk_release(struct vrs_chunk *chunk)
{
    if (!chunk->is_slot)
        vrs_pages_free(chunk->header, chunk->size);
    *chunk = (struct vrs_chunk){0};
}

/* Growing a file past this limit raises SIGXFSZ, which kills. */
static bool within_size_limit(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

/* The lock tells readers that the writer lives. The kernel drops it however the process ends. */
static bool lock_as_writer(int fd)
{
    for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == 20) /* a reader holds it only for an instant */
            return false;
        usleep(100);
    }
    return true;
}

/* The file again, after the program closed our descriptor. -1 with errno set if it is gone. */
static int reopen(void)
{
    struct vrs_descriptor again = vrs_descriptor_open(AT_FDCWD, file.path, O_RDWR);
    if (again.fd < 0 ||
        (again.device == file.descriptor.device && again.inode == file.descriptor.inode))
        return again.fd;
    close(again.fd);
    errno = ESTALE;
    return -1;
}

static int checked_fd(void)
{
    if (!vrs_descriptor_holds(&file.descriptor)) {
        file.descriptor.fd = reopen();
        if (file.descriptor.fd >= 0 && !file.header) /* a mapping would have kept the lock */
            lock_as_writer(file.descriptor.fd);
    }
    return file.descriptor.fd;
}

/* Threads that count at once come here in any order, and the highest count must stay. */
static void raise_mapped(uint64_t *word, uint64_t value, uint64_t mask)
{
    uint64_t old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (
        (old & mask) < (value & mask) &&
        !__atomic_compare_exchange_n(word, &old, value, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
}

/* Takes no lock, so that it can run in a signal handler. */
static bool set_gauge(enum vrs_gauge gauge, uint64_t value)
{
    uint64_t word = vrs_gauge_encode(value);
    if (!file.exists)
        return false;
    if (file.header) {
        if (gauge == VRS_GAUGE_LOST)
            raise_mapped(&file.header->gauges[gauge], word, VRS_GAUGE_MAX);
        else
            __atomic_store_n(&file.header->gauges[gauge], word, __ATOMIC_RELEASE);
        return true;
    }
    bool held = vrs_descriptor_holds(&file.descriptor);
    int fd = held ? file.descriptor.fd : reopen();
    size_t offset = offsetof(struct vrs_file_header, gauges) + gauge * sizeof word;
    bool written = fd >= 0 && within_size_limit(offset + sizeof word) &&
                   vrs_write_at(fd, &word, sizeof word, offset);
    if (!held && fd >= 0)
        close(fd);
    return written;
}

/* Says so, once, if the trace has been deleted: nothing that is written to it can be read. */
static bool is_missing(void)
{
    struct stat status;
    if (!file.is_named || (vrs_descriptor_holds(&file.descriptor) &&
                           fstat(file.descriptor.fd, &status) == 0 && status.st_nlink))
        return false;
    if (access(file.path, F_OK) == 0 || errno != ENOENT)
        return false;
    if (!atomic_exchange(&file.was_missed, true))
        vrs_descriptor_print(
            &original_stderr,
            (const char *[]){
                "vramscope: ", file.path,
                " was removed, so this process and those that it forks go unrecorded.\n", NULL});
    return true;
}

void vrs_file_set_ending(vrs_ending ending)
{
    if (getpid() != file.pid)
        return;
    int saved_errno = errno;
    file.ending = (int)ending;
    set_gauge(VRS_GAUGE_LOST, file.lost_events);
    if (!set_gauge(VRS_GAUGE_ENDING, ending) && file.is_named)
        vrs_file_fail(errno);
    is_missing();
    errno = saved_errno;
}

void vrs_file_count_lost(void)
{
    int saved_errno = errno;
    uint64_t count = ++file.lost_events;
    /* Once recording has stopped, a system call is made only as the count doubles. */
    if (file.header || vrs_mode() == VRS_MODE_RECORDING || (count & (count - 1)) == 0)
        set_gauge(VRS_GAUGE_LOST, count);
    errno = saved_errno;
}

void vrs_file_complain(const char *reason)
{
    int saved_errno = errno;
    vrs_descriptor_print(&original_stderr,
                         (const char *[]){"vramscope: cannot write a trace in ",
                                          vrs_settings.folder, ": ", reason,
                                          ". The program goes on unrecorded.\n", NULL});
    errno = saved_errno;
}

/* strerror is avoided: it may load translations with malloc. */
static const char *describe(int error)
{
    return strerrordesc_np ? strerrordesc_np(error) ?: "unknown error" : strerror(error);
}

void vrs_file_fail(int error)
{
    if (vrs_mode() != VRS_MODE_RECORDING)
        return;
    vrs_set_mode(VRS_MODE_STOPPED);
    if (is_missing() || (file.is_named && set_gauge(VRS_GAUGE_ERROR, (uint64_t)(error ?: EIO))))
        return;
    if (file.exists && !file.is_named)
        unlink(file.path);
    vrs_file_complain(describe(error)); /* no trace can carry the news */
}

/* File systems on which reserved space stays reserved, so that a store into a mapping cannot
 * raise SIGBUS. Copy-on-write ones and those on a network give no such promise. */
static bool is_safe_to_map(int fd)
{
    struct statfs system;
    if (vrs_settings.no_mapping || fstatfs(fd, &system) != 0)
        return false;
    return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
           system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static void *map_reserved(int fd, uint64_t offset, size_t size)
{
    int result;
    do
        result = fallocate(fd, 0, (off_t)offset, (off_t)size);
    while (result != 0 && errno == EINTR);
    if (result != 0)
        return NULL;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    return pages == MAP_FAILED ? NULL : pages;
}

static bool choose_path(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-' && (*at != '.' || at == host))
            *at = '_';
    /* Containers share host names and pids, so the time has to tell them apart. */
    int length = snprintf(file.path, sizeof file.path, "%s/.%s%s-%d-%" PRIu64 VRS_FILE_SUFFIX,
                          vrs_settings.folder, vrs_settings.label, host, (int)file.pid,
                          vrs_clock_ns(CLOCK_REALTIME));
    return length < (int)sizeof file.path;
}

static bool write_header(int fd)
{
    size_t page = (size_t)getpagesize();
    uint32_t flags = lock_as_writer(fd) ? 0 : VRS_FILE_UNLOCKED;
    flags |= vrs_settings.ring_bytes ? VRS_FILE_RING : 0;
    if (!within_size_limit(page))
        return false;
    struct vrs_file_header header = vrs_make_file_header(flags | VRS_FILE_UNMAPPED, (uint32_t)page);
    if (!vrs_write_at(fd, &header, sizeof header, 0))
        return false;
    file.header = is_safe_to_map(fd) ? map_reserved(fd, 0, page) : NULL;
    file.extent = page;
    if (!file.header)
        return ftruncate(fd, (off_t)page) == 0;
    header = vrs_make_file_header(flags, (uint32_t)page);
    return vrs_write_at(fd, &header, sizeof header, 0);
}

static bool create_at(const struct vrs_place *place)
{
    file.descriptor = vrs_descriptor_open(place->folder, place->name, O_RDWR | O_CREAT | O_EXCL);
    if (file.descriptor.fd < 0)
        return false;
    if (write_header(file.descriptor.fd))
        return true;
    int error = errno;
    unlinkat(place->folder, place->name, 0);
    close(file.descriptor.fd);
    errno = error;
    return false;
}

bool vrs_file_create(void)
{
    static struct vrs_place place; /* too large for a small stack */
    if (!choose_path()) {
        vrs_file_fail(ENAMETOOLONG);
        return false;
    }
    /* A rank on another host may not have the folder. */
    file.exists = vrs_place_init(&place, file.path, true) && create_at(&place);
    vrs_place_deinit(&place);
    if (file.exists) {
        vrs_file_set_ending((vrs_ending)file.ending); /* the first event may come during exit */
    } else if (place.met_planted_link) {
        vrs_set_mode(VRS_MODE_STOPPED);
        vrs_file_complain(VRS_PLANTED_LINK);
    } else {
        vrs_file_fail(errno);
    }
    return file.exists;
}

bool vrs_file_take_name(void)
{
    static char path[PATH_MAX];
    const char *hidden = vrs_file_name(file.path);
    stpcpy(mempcpy(path, file.path, (size_t)(hidden - file.path)), hidden + 1);
    if (rename(file.path, path) != 0) {
        vrs_file_fail(errno);
        return false;
    }
    memcpy(file.path, path, sizeof path);
    file.is_named = true;
    return true;
}

static bool add_chunk(uint32_t lane, struct vrs_chunk *chunk)
{
    uint64_t end = chunk->offset + chunk->size;
    int fd = checked_fd();
    if (fd < 0 || is_missing() || !within_size_limit(end))
        return false;
    if (chunk->is_mapped)
        chunk->header = map_reserved(fd, chunk->offset, chunk->size);
    else if (ftruncate(fd, (off_t)end) == 0)
        chunk->header = vrs_pages_alloc(chunk->size);
    if (!chunk->header)
        return false;

    *chunk->header = vrs_make_chunk_header(chunk->size, lane, VRS_CODEC_NONE, 0);
    if (!chunk->is_mapped && !vrs_write_at(fd, chunk->header, sizeof *chunk->header, chunk->offset))
        return false;
    file.extent = end;
    return set_gauge(VRS_GAUGE_EXTENT, end);
}

bool vrs_file_add_chunk(uint32_t lane, size_t size, struct vrs_chunk *out)
{
    *out = (struct vrs_chunk){.size = vrs_round_up(size, (uint64_t)getpagesize()),
                              .offset = file.extent,
                              .is_mapped = file.header != NULL};
    if (add_chunk(lane, out))
        return true;
    vrs_file_fail(errno);
    vrs_chunk_release(out);
    return false;
}

bool vrs_file_write_through(const struct vrs_chunk *chunk, const uint8_t *record, size_t size)
{
    const uint64_t *published = &chunk->header->published;
    uint64_t record_offset = chunk->offset + (uint64_t)(record - (uint8_t *)chunk->header);
    uint64_t published_offset = chunk->offset + offsetof(struct vrs_chunk_header, published);
    int fd = checked_fd();
    if (fd >= 0 && within_size_limit(record_offset + size) &&
        vrs_write_at(fd, record, size, record_offset) &&
        vrs_write_at(fd, published, sizeof *published, published_offset))
        return true;
    vrs_file_fail(errno);
    return false;
}

bool vrs_file_write(uint64_t offset, const void *data, size_t size)
{
    int fd = checked_fd();
    if (fd >= 0 && within_size_limit(offset + size) && vrs_write_at(fd, data, size, offset))
        return true;
    vrs_file_fail(errno);
    return false;
}

bool vrs_file_is_mapped(void)
{
    return file.header != NULL;
}

uint64_t vrs_file_read_word(uint64_t offset)
{
    uint64_t word;
    if (file.header)
        return __atomic_load_n((uint64_t *)file.header + offset / sizeof word, __ATOMIC_ACQUIRE);
    return vrs_read_words_at(checked_fd(), &word, sizeof word, offset) == sizeof word ? word : 0;
}

void vrs_file_write_word(uint64_t offset, uint64_t word)
{
    if (file.header)
        __atomic_store_n((uint64_t *)file.header + offset / sizeof word, word, __ATOMIC_RELEASE);
    else
        (void)!vrs_file_write(offset, &word, sizeof word); /* which stops the recording */
}

void vrs_file_raise_word(uint64_t offset, uint64_t word)
{
    if (file.header)
        raise_mapped((uint64_t *)file.header + offset / sizeof word, word, UINT64_MAX);
    else
        vrs_file_write_word(offset, word);
}

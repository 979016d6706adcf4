#include "ring/folder.h"

#include "base/error.h"
#include "base/new_file.h"
#include "base/scope.h"
#include "base/system.h"
#include "ring/folded_file.h"
#include "trace/reader.h"

#include <fcntl.h>
#include <sys/file.h>

/* In eighths of the spare slots. What is not kept is the room for bursts. */
enum {
    DUE_EIGHTHS = 3,
    KEPT_EIGHTHS = 2,
    STEP_EIGHTHS = 2, /* at most, because nothing is handed back until a step ends */
};

enum {
    MAKING_SECONDS = 60
};

vrs_status vrs_ring_folder_init(struct vrs_ring_folder *folder, const char *path)
{
    *folder = (struct vrs_ring_folder){path, .fd = -1, .lock_fd = -1};
    folder->fd = vrs_place_open(&folder->place, path, O_RDWR | O_NONBLOCK);
    if (folder->fd < 0 || fstat(folder->fd, &folder->file) != 0)
        return vrs_place_error(&folder->place, "open", path);
    return vrs_ring_paths_init(&folder->paths, path);
}

static void forget(struct vrs_ring_folder *folder)
{
    vrs_fold_destroy(vrs_take(folder->fold));
    vrs_array_deinit(&folder->bookmark.lanes);
    folder->bookmark = (struct vrs_bookmark){0};
    vrs_follower_deinit(&folder->follower);
}

static bool was_replaced(const struct vrs_ring_folder *folder)
{
    struct stat now;
    return stat(folder->path, &now) != 0 ? errno == ENOENT : now.st_ino != folder->file.st_ino;
}

void vrs_ring_folder_deinit(struct vrs_ring_folder *folder)
{
    forget(folder);
    /* Somebody may have sealed it during our last step. */
    if (folder->lock_fd >= 0 && access(folder->path, F_OK) == 0 && was_replaced(folder))
        vrs_ring_paths_remove(folder->place.folder, &folder->paths);
    vrs_ring_paths_deinit(&folder->paths);
    vrs_close_at(&folder->lock_fd);
    vrs_close_at(&folder->fd);
    vrs_place_deinit(&folder->place);
}

static bool is_locked(int fd)
{
    bool is_held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return is_held;
}

/* A file that cannot be read may be in the making, unless it has long been left alone. */
static bool is_recent(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && time(NULL) - file.st_mtime < MAKING_SECONDS;
}

/* Only the writer's machine may fold: others need not see its writes in order, nor it theirs. */
bool vrs_ring_folder_is_needed(struct vrs_ring_folder *folder)
{
    struct vrs_file_header header;
    if (!S_ISREG(folder->file.st_mode) || was_replaced(folder))
        return false;
    if (vrs_read_at(folder->fd, &header, sizeof header, 0) != sizeof header)
        return is_recent(folder->fd);
    if (!(header.flags & VRS_FILE_RING))
        return false;
    if (folder->is_known_local && is_locked(folder->fd))
        return true;

    VRS_SCOPED(vrs_follower_deinit) struct vrs_follower probe;
    vrs_status status = vrs_follower_init(&probe, folder->path) ?: vrs_follower_open(&probe);
    if (status != VRS_OK)
        return status != VRS_ERROR_UNSUPPORTED &&
               (status != VRS_ERROR_FORMAT || is_recent(folder->fd));
    char boot_id[VRS_BOOT_ID_SIZE];
    if (probe.writer.boot_id && strcmp(probe.writer.boot_id, vrs_boot_id(boot_id)) != 0)
        return false;
    folder->is_known_local = probe.writer.birth != 0;
    return vrs_describe_ending(&probe.container, &probe.writer) ||
           (!folder->is_known_local && header.flags & VRS_FILE_UNLOCKED);
}

bool vrs_ring_folder_is_due(const struct vrs_ring_folder *folder, uint64_t *filled_slots)
{
    struct vrs_ring_words words = {0};
    if (vrs_read_at(folder->fd, &words, sizeof words, VRS_RING_WORDS_OFFSET) != sizeof words)
        return false;
    *filled_slots = words.filled_slots;
    return vrs_excess(words.filled_slots, words.released_slots) >
           words.spare_slots * DUE_EIGHTHS / 8;
}

/* Where the file system has no locks, the ring goes to whoever makes the lock's file. */
static vrs_status take_lock(struct vrs_ring_folder *folder)
{
    const char *path = folder->paths.lock, *name = vrs_file_name(path);
    int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = openat(folder->place.folder, name, flags | O_CREAT | O_EXCL, 0600);
    bool is_new = fd >= 0;
    if (is_new)
        vrs_copy_access(fd, &folder->file);
    else if (errno == EEXIST)
        fd = openat(folder->place.folder, name, flags);
    if (fd < 0)
        return vrs_io_error("open", path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && is_new)) {
        folder->lock_fd = fd;
        return VRS_OK;
    }
    close(fd);
    return vrs_fail(VRS_ERROR_BUSY, "%s is being folded by another process", folder->path);
}

static vrs_status open_ring(struct vrs_ring_folder *folder)
{
    struct vrs_follower *follower = &folder->follower;
    vrs_follower_close(follower);
    vrs_status status = follower->trace ? VRS_OK : vrs_follower_init(follower, folder->path);
    status = status ?: vrs_follower_open(follower);
    if (status == VRS_OK && follower->container.status.st_ino != folder->file.st_ino)
        return vrs_fail(VRS_ERROR_BUSY, "%s has been replaced", folder->path);
    return status;
}

/* A slot is done with at the time that its lane's next one begins. An idle thread's last slot has
 * no such time, and holds nothing back. */
static vrs_status choose_horizon(const struct vrs_follower *follower, uint64_t *out_ns)
{
    const struct vrs_ring_view *ring = &follower->container.ring;
    const struct vrs_chunk_ref *chunks = follower->chunks.items;
    VRS_AUTO_ARRAY(uint64_t) ends = {0};
    for (size_t i = 1; i < follower->chunks.count; i++)
        if (chunks[i].header.lane >= VRS_FIRST_RING_LANE && chunks[i].first_ns &&
            chunks[i].header.lane == chunks[i - 1].header.lane &&
            !vrs_array_push(&ends, chunks[i].first_ns))
            return vrs_out_of_memory();
    vrs_array_sort(&ends, vrs_by_value);
    uint64_t spare = ring->words.spare_slots;
    size_t count =
        vrs_min(vrs_excess(ends.count, spare * KEPT_EIGHTHS / 8), spare * STEP_EIGHTHS / 8 + 1);
    *out_ns = count ? vrs_max(ends.items[count - 1], ring->horizon_ns + 1) : 0;
    return VRS_OK;
}

/* How many of a lane's slots lie wholly before the bookmark. */
static uint64_t slots_passed(const struct vrs_lane_place *places, size_t count, size_t lane,
                             uint64_t slot_bytes)
{
    return lane < count ? vrs_excess(places[lane].position, 1) / slot_bytes : 0;
}

/* The count goes last: a recorder that found the ring full looks again when it changes. */
static vrs_status release(struct vrs_ring_folder *folder, const struct vrs_lane_place *places,
                          size_t count)
{
    const struct vrs_ring_view *ring = &folder->follower.container.ring;
    const vrs_chunk_list *lists[] = {&ring->unreleased, &folder->follower.chunks};
    uint64_t slot_bytes = ring->words.slot_bytes, released = 0;
    for (size_t i = 0; i < VRS_COUNT(lists); i++) {
        vrs_array_each(chunk, lists[i]) {
            uint64_t passed = slots_passed(places, count, vrs_tag_lane(chunk->tag), slot_bytes);
            if (vrs_tag_number(chunk->tag) < passed && chunk->tag &&
                !vrs_write_at(folder->fd, &chunk->tag, sizeof chunk->tag,
                              chunk->entry_offset + offsetof(struct vrs_slot_entry, released)))
                return vrs_io_error("write", folder->path);
        }
    }
    for (size_t lane = VRS_FIRST_RING_LANE; lane < count; lane++)
        released += slots_passed(places, count, lane, slot_bytes);
    if (!vrs_write_at(folder->fd, &released, sizeof released, VRS_RING_WORD(released_slots)))
        return vrs_io_error("write", folder->path);
    return VRS_OK;
}

/* The horizon comes from one opening and the events from a later one, so that none is folded
 * without its causes (see trace/reader.c). */
static vrs_status step(struct vrs_ring_folder *folder)
{
    struct vrs_follower *follower = &folder->follower;
    struct vrs_bookmark *bookmark = &folder->bookmark;
    const struct vrs_ring_view *ring = &follower->container.ring;
    uint64_t horizon_ns = 0;
    vrs_status status = open_ring(folder) ?: choose_horizon(follower, &horizon_ns);
    if (status == VRS_OK && horizon_ns && !folder->fold)
        status = vrs_fold_create(follower->trace, &folder->fold);
    if (status == VRS_OK && horizon_ns)
        status =
            open_ring(folder)
                ?: vrs_follower_read(follower, bookmark, horizon_ns, vrs_fold_add, folder->fold);
    if (status != VRS_OK)
        return status;
    if (!follower->trace->process.is_intact)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is damaged", folder->path);
    if (!horizon_ns) /* an earlier folder was killed before it released what it had committed */
        return release(folder, ring->places.items, ring->places.count);

    bookmark->horizon_ns = horizon_ns;
    bookmark->lanes.items[VRS_FOLDED_LANE].position = UINT64_MAX;
    return vrs_folded_file_commit(folder->place.folder, &folder->paths, &folder->file, folder->fold,
                                  bookmark, horizon_ns)
               ?: release(folder, bookmark->lanes.items, bookmark->lanes.count);
}

vrs_status vrs_ring_folder_step(struct vrs_ring_folder *folder)
{
    vrs_status status = folder->lock_fd >= 0 ? VRS_OK : take_lock(folder);
    status = status ?: step(folder);
    vrs_follower_close(&folder->follower);
    if (status != VRS_OK)
        forget(folder);
    return status;
}

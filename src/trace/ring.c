/*
 * The slots are read first and the folded file last. A slot that was reused meanwhile had been
 * folded before, so the folded file covers it. A reader thus neither waits nor makes anybody wait.
 */
#include "trace/ring.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/units.h"

#include <fcntl.h>

static char *beside(const char *path, const char *prefix, const char *suffix)
{
    const char *name = vrs_file_name(path);
    char *joined;
    int length = asprintf(&joined, "%.*s%s%s%s", (int)(name - path), path, prefix, name, suffix);
    return length < 0 ? NULL : joined;
}

vrs_status vrs_ring_paths_init(struct vrs_ring_paths *paths, const char *path)
{
    VRS_AUTO_FREE char *real_path = realpath(path, NULL);
    path = real_path ?: path;
    *paths = (struct vrs_ring_paths){beside(path, "", VRS_FOLDED_SUFFIX),
                                     beside(path, ".", ".draft"), beside(path, ".", ".lock")};
    return paths->folded && paths->draft && paths->lock ? VRS_OK : vrs_out_of_memory();
}

void vrs_ring_paths_deinit(struct vrs_ring_paths *paths)
{
    free(paths->folded);
    free(paths->draft);
    free(paths->lock);
}

void vrs_ring_paths_remove(int directory, const struct vrs_ring_paths *paths)
{
    unlinkat(directory, vrs_file_name(paths->folded), 0);
    unlinkat(directory, vrs_file_name(paths->draft), 0);
    unlinkat(directory, vrs_file_name(paths->lock), 0);
}

void vrs_ring_view_deinit(struct vrs_ring_view *ring)
{
    vrs_close_at(&ring->folded_fd);
    vrs_array_deinit(&ring->places);
    vrs_array_deinit(&ring->unreleased);
    vrs_arena_deinit(&ring->copies);
    *ring = (struct vrs_ring_view){.folded_fd = -1, .copies_slots = ring->copies_slots};
}

bool vrs_ring_has_reused(const struct vrs_container *container, const struct vrs_chunk_ref *chunk)
{
    uint64_t tag;
    return chunk->tag &&
           vrs_read_words_at(container->fd, &tag, sizeof tag, chunk->entry_offset) == sizeof tag &&
           tag != chunk->tag;
}

/* Leaves the chunk with no size if it is not the one that its tag names. */
static vrs_status read_slot(struct vrs_container *container, struct vrs_chunk_ref *chunk)
{
    struct {
        struct vrs_chunk_header header;
        uint8_t first_record[VRS_PAYLOAD_SLACK];
    } start = {0};
    if (vrs_read_at(container->fd, &start, sizeof start, chunk->offset) < 0)
        return vrs_io_error("read", container->trace->path);
    if (!vrs_is_chunk_header(&start.header) || start.header.lane != vrs_tag_lane(chunk->tag) ||
        start.header.plain_size != vrs_tag_stamp(chunk->tag))
        return VRS_OK;
    struct vrs_chunk_ref settled = {chunk->offset, start.header};
    vrs_container_settle(container, &settled);
    if (settled.header.published != start.header.published &&
        vrs_read_at(container->fd, start.first_record, sizeof start.first_record,
                    chunk->offset + sizeof start.header) < 0)
        return vrs_io_error("read", container->trace->path);
    size_t size = (uint32_t)settled.header.published;
    if (size > start.header.size - sizeof start.header)
        return VRS_OK;
    chunk->header = settled.header;
    struct vrs_record record;
    if (vrs_record_at(start.first_record, start.first_record + vrs_min(size, VRS_PAYLOAD_SLACK / 2),
                      &record))
        chunk->first_ns = vrs_record_field(&record);

    /* The reserve's slots are reused without being folded. */
    if (!size || !(container->ring.copies_slots || start.header.lane == VRS_RESERVE_LANE))
        return VRS_OK;
    uint8_t *copy = vrs_arena_new(&container->ring.copies, uint8_t, size);
    if (!copy)
        return vrs_out_of_memory();
    if (vrs_read_at(container->fd, copy, size, chunk->offset + sizeof start.header) ==
        (ssize_t)size)
        chunk->copy = copy;
    return VRS_OK;
}

static vrs_status list_rack(struct vrs_container *container, const struct vrs_chunk_ref *rack,
                            vrs_chunk_list *slots)
{
    struct vrs_rack_head head = {0};
    uint64_t slot_bytes = container->ring.words.slot_bytes;
    if (slot_bytes < VRS_MIN_SLOT_BYTES || slot_bytes > VRS_MAX_SLOT_BYTES) {
        vrs_container_damaged(container, VRS_RING_WORD(slot_bytes));
        return VRS_OK;
    }
    if (vrs_read_words_at(container->fd, &head, sizeof head, rack->offset) < 0)
        return vrs_io_error("read", container->trace->path);
    for (size_t i = 0; i < vrs_rack_slot_count(rack->header.size, slot_bytes); i++) {
        struct vrs_slot_entry entry = head.entries[i];
        struct vrs_chunk_ref chunk = {
            .offset = rack->offset + sizeof head + i * slot_bytes,
            .position = vrs_tag_number(entry.tag) * slot_bytes,
            .tag = entry.tag,
            .entry_offset = rack->offset + sizeof head.header + i * sizeof entry,
        };
        if (!entry.tag || entry.released == entry.tag)
            continue;
        vrs_status status = read_slot(container, &chunk);
        if (status != VRS_OK)
            return status;
        if (vrs_tag_lane(entry.tag) == VRS_RESERVE_LANE && vrs_ring_has_reused(container, &chunk))
            continue;
        if (!vrs_array_push(slots, chunk))
            return vrs_out_of_memory();
    }
    return VRS_OK;
}

static void lack_history(struct vrs_container *container, const char *path, const char *why)
{
    container->trace->process.is_intact = false;
    vrs_trace_warn(container->trace,
                   "The older part of this ring is in %s, which %s. Figures may be too low or too "
                   "high. Keep the two files together, or seal the ring before you copy it.",
                   vrs_file_name(path), why);
}

static vrs_status read_folded(struct vrs_container *container, const char *path)
{
    struct vrs_ring_view *ring = &container->ring;
    struct vrs_folded_header header = {0};
    struct stat file;
    if (fstat(ring->folded_fd, &file) != 0 ||
        vrs_read_at(ring->folded_fd, &header, sizeof header, 0) < 0)
        return vrs_io_error("read", path);
    size_t places_bytes = header.lane_count * sizeof *ring->places.items;
    bool is_whole = memcmp(header.magic, VRS_FOLDED_MAGIC, sizeof header.magic) == 0 &&
                    header.size == (uint64_t)file.st_size && places_bytes < header.size;
    if (is_whole && !vrs_array_extend(&ring->places, header.lane_count))
        return vrs_out_of_memory();
    if (!is_whole ||
        vrs_read_at(ring->folded_fd, ring->places.items, places_bytes, sizeof header) < 0 ||
        header.checksum != vrs_folded_checksum(&header, ring->places.items)) {
        ring->places.count = 0;
        lack_history(container, path, "is damaged");
        return VRS_OK;
    }
    ring->horizon_ns = header.horizon_ns;
    ring->folded_end = header.size;
    for (uint64_t offset = sizeof header + places_bytes; offset < header.size;) {
        struct vrs_chunk_ref chunk = {.offset = offset, .position = offset, .is_folded = true};
        if (vrs_read_at(ring->folded_fd, &chunk.header, sizeof chunk.header, offset) < 0)
            return vrs_io_error("read", path);
        if (!vrs_is_chunk_header(&chunk.header) || chunk.header.lane != VRS_FOLDED_LANE) {
            lack_history(container, path, "is damaged");
            break;
        }
        if (!vrs_array_push(&container->chunks, chunk))
            return vrs_out_of_memory();
        offset += chunk.header.size;
    }
    return VRS_OK;
}

static vrs_status list_folded(struct vrs_container *container)
{
    VRS_SCOPED(vrs_ring_paths_deinit) struct vrs_ring_paths paths;
    vrs_status status = vrs_ring_paths_init(&paths, container->path);
    if (status != VRS_OK)
        return status;
    container->ring.folded_fd = open(paths.folded, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (container->ring.folded_fd >= 0)
        return read_folded(container, paths.folded);
    if (errno != ENOENT)
        return vrs_io_error("open", paths.folded);
    if (!container->ring.words.released_slots)
        return VRS_OK;
    struct stat now;
    if (stat(container->path, &now) == 0 && now.st_ino != container->status.st_ino)
        return vrs_fail(VRS_ERROR_BUSY, "%s is being replaced", container->trace->path);
    lack_history(container, paths.folded, "is missing");
    return VRS_OK;
}

static int by_tag(const void *a, const void *b)
{
    return vrs_order(((const struct vrs_chunk_ref *)a)->tag,
                     ((const struct vrs_chunk_ref *)b)->tag);
}

/* While the writer lives, a gap in a lane is a chunk that was begun behind the scan. */
static vrs_status list_unfolded(struct vrs_container *container, vrs_chunk_list *slots)
{
    struct vrs_ring_view *ring = &container->ring;
    bool may_grow = vrs_container_may_grow(container) && container->trace->process.is_intact;
    uint64_t slot_bytes = ring->words.slot_bytes, next_tag = 0;
    vrs_array_sort(slots, by_tag);
    vrs_array_each(chunk, slots) {
        uint32_t lane = vrs_tag_lane(chunk->tag);
        uint64_t folded_end = lane < ring->places.count ? ring->places.items[lane].position : 0;
        uint64_t first_tag = vrs_slot_tag(lane, vrs_excess(folded_end, 1) / slot_bytes);
        next_tag = vrs_max(next_tag, first_tag);
        if (chunk->tag < first_tag) {
            if (!vrs_array_push(&ring->unreleased, *chunk))
                return vrs_out_of_memory();
            continue;
        }
        bool follows_gap = chunk->tag != next_tag && lane != VRS_RESERVE_LANE;
        if (follows_gap && may_grow)
            continue;
        if (lane < VRS_RESERVE_LANE || !chunk->header.size ||
            (follows_gap && container->trace->process.is_intact))
            vrs_container_damaged(container, chunk->offset);
        next_tag = chunk->tag + 1;
        chunk->folded_bytes = vrs_excess(folded_end, chunk->position + sizeof chunk->header);
        chunk->straddles = ring->horizon_ns && chunk->first_ns <= ring->horizon_ns;
        if (lane >= VRS_RESERVE_LANE && chunk->header.size &&
            !vrs_array_push(&container->chunks, *chunk))
            return vrs_out_of_memory();
    }
    return VRS_OK;
}

vrs_status vrs_ring_list_chunks(struct vrs_container *container)
{
    struct vrs_ring_view *ring = &container->ring;
    vrs_ring_view_deinit(ring);
    if (vrs_read_words_at(container->fd, &ring->words, sizeof ring->words, VRS_RING_WORDS_OFFSET) <
        0)
        return vrs_io_error("read", container->trace->path);

    VRS_SCOPED(vrs_array_free_at) vrs_chunk_list slots = {0};
    vrs_status status = VRS_OK;
    size_t others = 0;
    vrs_array_each(chunk, &container->chunks) {
        if (chunk->header.lane == VRS_RACK_LANE)
            status = status ?: list_rack(container, chunk, &slots);
        else
            container->chunks.items[others++] = *chunk;
    }
    container->chunks.count = others;
    return status ?: list_folded(container) ?: list_unfolded(container, &slots);
}

const char *vrs_ring_describe_drops(const struct vrs_container *container)
{
    const struct vrs_ring_words *words = &container->ring.words;
    if (!words->dropped_events)
        return NULL;
    return vrs_arena_format(
        &container->trace->arena,
        "The ring was full, so %s from between %s and %s into the run went unrecorded; the latest "
        "failures were kept. %s",
        THINGS(words->dropped_events, "event"), DURATION(words->first_drop_ns),
        DURATION(words->last_drop_ns),
        words->released_slots
            ? "Folding fell behind or stopped: give --ring a larger size, and leave a core free."
            : "Nothing folded it in time: keep `vramscope run` or `vramscope fold` running on "
              "the job's host.");
}

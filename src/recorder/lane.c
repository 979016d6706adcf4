#include "recorder/lane.h"

/* Chunks double from one page, so that a quiet thread costs little and a busy one rarely makes a
 * system call. The reader holds one chunk for each lane, which bounds the size. */
enum {
    LARGEST_USUAL_CHUNK = 1 << 20
};

bool vrs_lane_advance(struct vrs_lane *lane, size_t room)
{
    size_t size = vrs_max(vrs_min(lane->chunk.size * 2, LARGEST_USUAL_CHUNK),
                          sizeof(struct vrs_chunk_header) + room);
    vrs_lane_reset(lane);
    struct vrs_chunk chunk;
    if (!vrs_file_add_chunk(lane->id, size, &chunk))
        return false;
    vrs_lane_begin(lane, &chunk);
    return true;
}

void vrs_lane_begin(struct vrs_lane *lane, const struct vrs_chunk *chunk)
{
    lane->chunk = *chunk;
    lane->at = (uint8_t *)(chunk->header + 1);
    lane->room = chunk->size - sizeof *chunk->header;
    lane->crc = chunk->header->checksum;
    lane->deltas = (struct vrs_deltas){0};
    lane->takes_packed = chunk->is_mapped && vrs_crc32c_has_word();
}

void vrs_lane_reset(struct vrs_lane *lane)
{
    vrs_chunk_release(&lane->chunk);
    *lane = (struct vrs_lane){.id = lane->id};
}

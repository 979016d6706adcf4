/* The writing end of a lane: the chunk that one thread at a time appends records to. */
#pragma once

#include "recorder/file.h"
#include "trace/packed.h"

struct vrs_lane {
    uint8_t *at;  /* where the next record goes; NULL before the first chunk */
    size_t room;  /* the bytes from there to the chunk's end */
    uint32_t crc; /* of the payload so far */
    uint32_t id;
    bool takes_packed; /* the chunk is mapped, and vrs_crc32c_word can be used */
    struct vrs_deltas deltas;
    struct vrs_chunk chunk;
    bool is_in_ring; /* the ring has made room for it */
    uint64_t slots_taken;
};

/* Makes an empty chunk the lane's. */
void vrs_lane_begin(struct vrs_lane *lane, const struct vrs_chunk *chunk);

/* Under the lock: moves on to a new chunk with at least `room` bytes of payload. */
VRS_MUST_CHECK bool vrs_lane_advance(struct vrs_lane *lane, size_t room);

/* Forgets the chunk; the lane starts again as new. */
void vrs_lane_reset(struct vrs_lane *lane);

static VRS_ALWAYS_INLINE void vrs_lane_commit(struct vrs_lane *lane, size_t size, uint32_t crc)
{
    struct vrs_chunk_header *header = lane->chunk.header;
    lane->crc = crc;
    lane->at += size;
    lane->room -= size;
    uint64_t published = vrs_chunk_published((size_t)(lane->at - (uint8_t *)(header + 1)), crc);
    __atomic_store_n(&header->published, published, __ATOMIC_RELEASE);
}

/* Publishes the record from `at` to `end`. In a chunk that is not mapped, the caller then has to
 * write it through. */
static inline void vrs_lane_publish(struct vrs_lane *lane, uint8_t *end)
{
    size_t size = (size_t)(end - lane->at);
    vrs_lane_commit(lane, size, vrs_crc32c_short(lane->crc, lane->at, size));
}

static VRS_ALWAYS_INLINE bool vrs_lane_put_packed(struct vrs_lane *lane, struct vrs_packed record,
                                                  struct vrs_deltas deltas)
{
    if (unlikely(record.excess || !lane->takes_packed))
        return false;
    uint8_t *at = lane->at;
    uint64_t crc = lane->crc;
#pragma GCC unroll 3
    for (size_t i = 0; i < record.count; i++, at += sizeof *record.words) {
        memcpy(at, &record.words[i], sizeof *record.words);
        crc = vrs_crc32c_word(crc, record.words[i]);
    }
    memcpy(at, &record.tail, sizeof record.tail);
    lane->deltas = deltas;
    vrs_lane_commit(lane, record.count * sizeof *record.words + sizeof record.tail,
                    vrs_crc32c_half_word((uint32_t)crc, record.tail));
    return true;
}

/* Each returns false, having written nothing, for an event that has to go the general way. */

static VRS_ALWAYS_INLINE bool vrs_lane_put_alloc(struct vrs_lane *lane, uint64_t time_ns,
                                                 const vrs_alloc_event *event)
{
    struct vrs_deltas after = {time_ns, event->block};
    return event->stream
               ? vrs_lane_put_packed(lane, vrs_pack_alloc(&lane->deltas, time_ns, event, true),
                                     after)
               : vrs_lane_put_packed(lane, vrs_pack_alloc(&lane->deltas, time_ns, event, false),
                                     after);
}

static VRS_ALWAYS_INLINE bool vrs_lane_put_free(struct vrs_lane *lane, uint64_t time_ns,
                                                const vrs_free_event *event)
{
    struct vrs_deltas after = {time_ns, event->block};
    return event->stream
               ? vrs_lane_put_packed(lane, vrs_pack_free(&lane->deltas, time_ns, event, true),
                                     after)
               : vrs_lane_put_packed(lane, vrs_pack_free(&lane->deltas, time_ns, event, false),
                                     after);
}

/*
 * The layout of a ring, shared by its recorder, its folder and readers. See docs/trace-format.md.
 *
 * Every word has one writer and changes in one store. The folder first commits the folded file and
 * then releases the slots that it covers; the recorder reuses only slots that were released. So at
 * every instant each event is in a slot, in the folded file, or counted as lost.
 */
#pragma once

#include "trace/format.h"

#define VRS_FOLDED_SUFFIX ".folded"
#define VRS_FOLDED_MAGIC "\x89VRF\r\n\x1a\n"
#define VRS_RACK_LANE UINT32_MAX /* of a chunk that holds slots */

enum {
    VRS_FOLDED_LANE = 1,
    VRS_RESERVE_LANE = 2, /* failures that found the ring full */
    VRS_FIRST_RING_LANE = 3,

    VRS_RING_WORDS_OFFSET = 64,
    VRS_RACK_HEAD_BYTES = 4096,
    VRS_MAX_RACK_SLOTS = 254,
    VRS_MIN_SLOT_BYTES = 8 << 10,
    VRS_MAX_SLOT_BYTES = 1 << 20,
    VRS_SLOT_NUMBER_BITS = 40,
};

/* These follow the file's header. */
struct vrs_ring_words {
    uint64_t slot_bytes;
    uint64_t spare_slots;  /* that the ring may have, less those that lanes are writing to */
    uint64_t filled_slots; /* ever */
    uint64_t dropped_events, first_drop_ns, last_drop_ns;
    uint64_t released_slots; /* ever; the folder writes this one */
};

#define VRS_RING_WORD(name) (VRS_RING_WORDS_OFFSET + offsetof(struct vrs_ring_words, name))

/* A rack begins with this, and its slots follow. Each slot holds a chunk. */
struct vrs_rack_head {
    struct vrs_chunk_header header;
    struct vrs_slot_entry {
        uint64_t tag;      /* which chunk the slot holds; 0 for none */
        uint64_t released; /* the folder copies the tag here, to hand the slot back */
    } entries[VRS_MAX_RACK_SLOTS];
};

_Static_assert(sizeof(struct vrs_rack_head) == VRS_RACK_HEAD_BYTES, "slots follow the head");

static inline size_t vrs_rack_slot_count(size_t rack_bytes, size_t slot_bytes)
{
    return vrs_min(vrs_excess(rack_bytes, VRS_RACK_HEAD_BYTES) / slot_bytes, VRS_MAX_RACK_SLOTS);
}

/* A lane numbers its chunks from 0. */
static inline uint64_t vrs_slot_tag(uint32_t lane, uint64_t number)
{
    return (uint64_t)lane << VRS_SLOT_NUMBER_BITS | number;
}

static inline uint32_t vrs_tag_lane(uint64_t tag)
{
    return (uint32_t)(tag >> VRS_SLOT_NUMBER_BITS);
}

static inline uint64_t vrs_tag_number(uint64_t tag)
{
    return tag & ((UINT64_C(1) << VRS_SLOT_NUMBER_BITS) - 1);
}

/* The number is part of the checksums, so that no use of a slot can pass for another. */
static inline uint32_t vrs_tag_stamp(uint64_t tag)
{
    return (uint32_t)(vrs_tag_number(tag) % VRS_MAX_CHUNK_BYTES);
}

/* Where a lane's next event is, and what decoding it needs. */
struct vrs_lane_place {
    uint64_t position; /* see vrs_chunk_ref */
    struct vrs_deltas deltas;
    uint64_t time_ns, thread;
};

/* The folded file is this, a vrs_lane_place for each lane, and the chunks of VRS_FOLDED_LANE. */
struct vrs_folded_header {
    char magic[8];
    uint64_t horizon_ns;
    uint64_t size; /* of the file */
    uint32_t lane_count;
    uint32_t checksum; /* of the fields above and the places */
};

static inline uint32_t vrs_folded_checksum(const struct vrs_folded_header *header,
                                           const struct vrs_lane_place *places)
{
    uint32_t crc = vrs_crc32c(UINT32_MAX, header, offsetof(struct vrs_folded_header, checksum));
    return vrs_crc32c(crc, places, header->lane_count * sizeof *places);
}

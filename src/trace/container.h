/* A .vrs file as a header and a list of chunks. What is missing or damaged becomes a warning on the
 * trace, and the rest stays readable. */
#pragma once

#include "trace/model.h"
#include "trace/ring_format.h"

#include <sys/stat.h>

enum {
    /* A loaded payload is followed by this many readable bytes, so decoding can check its bounds
     * once a record rather than once a field. */
    VRS_PAYLOAD_SLACK = 128
};

struct vrs_chunk_ref {
    uint64_t offset;
    struct vrs_chunk_header header;
    uint64_t
        position; /* rises along its lane: its offset, or in a slot its number times its size */

    /* In a ring. */
    bool is_folded;             /* it lies in the folded file */
    uint64_t tag, entry_offset; /* of its slot; 0 if it is in none */
    uint64_t first_ns;          /* of a slot's first event */
    bool straddles;             /* it begins before the horizon, so loading trims it */
    size_t folded_bytes;        /* of its payload */
    const uint8_t *copy;        /* of its payload; NULL if that is to be read from the file */
};

typedef VRS_ARRAY(struct vrs_chunk_ref) vrs_chunk_list;

/* What a scan found of a ring. */
struct vrs_ring_view {
    bool copies_slots;  /* set by the caller, so that slots stay readable when they are reused */
    bool was_overtaken; /* a chunk loaded as empty, because its slot had been reused */
    struct vrs_ring_words words;
    int folded_fd;
    uint64_t horizon_ns, folded_end;         /* 0 while nothing is folded */
    VRS_ARRAY(struct vrs_lane_place) places; /* by lane: how far it is folded */
    vrs_chunk_list unreleased;               /* slots that are folded, but not yet handed back */
    struct vrs_arena copies;
};

/* A chunk's records, verified and decompressed. A zeroed one is empty, and can be loaded again. */
struct vrs_payload {
    VRS_ARRAY(uint8_t) bytes;
    size_t size;
};

struct vrs_container {
    vrs_trace *trace;
    const char *path; /* not copied */
    int fd;
    struct stat status;
    struct vrs_file_header header;
    uint64_t gauges[VRS_GAUGE_COUNT];
    bool is_locked;                 /* by its writer, when it was opened */
    vrs_chunk_list chunks;          /* by lane, then by position */
    uint64_t known_definitions_end; /* of a growing file: those before it have been read */
    struct vrs_ring_view ring;
    struct vrs_payload scratch;
    struct ZSTD_DCtx_s *decompressor;
};

/* Call vrs_container_deinit whatever this returns. */
vrs_status vrs_container_init(struct vrs_container *container, vrs_trace *trace, const char *path);
void vrs_container_deinit(struct vrs_container *container);

/* Reads the header and lists the chunks as they are now. */
vrs_status vrs_container_scan(struct vrs_container *container);

/* The same, but a ring's racks are listed as they are, and its view stays as it was. */
vrs_status vrs_container_scan_definitions(struct vrs_container *container);

/* A damaged chunk loads as empty; one that is cut short, as its whole records. */
vrs_status vrs_container_load(struct vrs_container *container, const struct vrs_chunk_ref *chunk,
                              struct vrs_payload *payload);

static inline bool vrs_container_is_ring(const struct vrs_container *container)
{
    return container->header.flags & VRS_FILE_RING;
}

/* False if its writer is known to have ended before it was opened. */
static inline bool vrs_container_may_grow(const struct vrs_container *container)
{
    return container->is_locked ||
           container->header.flags & (VRS_FILE_UNMAPPED | VRS_FILE_UNLOCKED);
}

bool vrs_is_chunk_header(const struct vrs_chunk_header *header);

/* For a chunk that may be open: makes sure that its length and CRC are of one moment. They can
 * change too fast for vrs_read_words_at, so the payload has to tell. */
void vrs_container_settle(struct vrs_container *container, struct vrs_chunk_ref *chunk);

/* Warns of damage in or near the byte at `offset`. */
void vrs_container_damaged(struct vrs_container *container, uint64_t offset);

struct vrs_record {
    unsigned type;
    const uint8_t *at, *end; /* the part of its body that has not been read */
};

/* Reads a record's framing. False if it runs past `end`. */
static VRS_ALWAYS_INLINE bool vrs_record_at(const uint8_t *at, const uint8_t *end,
                                            struct vrs_record *out)
{
    uint64_t size = at[1] >> 1;
    out->type = at[0];
    out->at = likely(at[1] & 1) ? at + 2 : vrs_varint_get(at + 1, &size);
    if (unlikely(out->at > end || size > (size_t)(end - out->at)))
        return false;
    out->end = out->at + size;
    return true;
}

/* The next field; 0 once there are no more. If one overran the record, `at` ends up past `end`. */
static VRS_ALWAYS_INLINE uint64_t vrs_record_field(struct vrs_record *record)
{
    uint64_t value = 0;
    if (record->at < record->end)
        record->at = vrs_varint_get(record->at, &value);
    return value;
}

/* The next text, which is not terminated. */
static inline const char *vrs_record_next_text(struct vrs_record *record, size_t *length)
{
    *length = vrs_record_field(record);
    const char *text = (const char *)record->at;
    if (record->at > record->end || *length > (size_t)(record->end - record->at)) {
        record->at = record->end + 1;
        *length = 0;
    }
    record->at += *length;
    return text;
}

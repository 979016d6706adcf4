/* The layout of a .vrs file, shared by the recorder and the reader. See docs/trace-format.md. */
#pragma once

#include "base/crc32c.h"
#include "base/varint.h"

#include <vramscope/event.h>

#define VRS_FILE_SUFFIX ".vrs"
#define VRS_FILE_MAGIC "\x89VRS\r\n\x1a\n"
#define VRS_CHUNK_MAGIC UINT32_C(0x6b6843f7) /* "\xf7Chk" */

enum {
    VRS_FORMAT_VERSION = 1,
    VRS_MAX_CHUNK_BYTES = 16 << 20,
    VRS_MAX_ID = 1 << 24,
    VRS_MAX_EVENT_TEXT = 4096,
    VRS_MAX_DEFINITION_TEXT = 64 << 10,
};

enum vrs_file_flags {
    VRS_FILE_SEALED = 1 << 0,
    VRS_FILE_UNMAPPED = 1 << 1, /* written with a system call for each event */
    VRS_FILE_UNLOCKED = 1 << 2, /* the file system gave its writer no lock */
    VRS_FILE_RING = 1 << 3,     /* its events lie in slots that are reused: see ring_format.h */
};

/* The parts of the header that change while the program runs. */
enum vrs_gauge {
    VRS_GAUGE_EXTENT, /* where the last chunk ends */
    VRS_GAUGE_ENDING, /* a vrs_ending */
    VRS_GAUGE_ERROR,  /* the errno that stopped the recording, or 0 */
    VRS_GAUGE_LOST,   /* events dropped */
    VRS_GAUGE_COUNT,
};

struct vrs_file_header {
    char magic[8];
    uint32_t version; /* rises only if an older reader would misread the file */
    uint32_t flags;
    uint32_t first_chunk; /* its offset */
    uint32_t checksum;    /* of the fields above */
    uint64_t gauges[VRS_GAUGE_COUNT];
};

enum {
    VRS_DEFINITIONS_LANE = 0
};

enum vrs_codec {
    VRS_CODEC_NONE = 0,
    VRS_CODEC_ZSTD = 1,
    VRS_CODEC_ZSTD_COLUMNS = 2,
};

/* A lane is a sequence of chunks that one thread at a time appends to, in time order. */
struct vrs_chunk_header {
    uint32_t magic;
    uint32_t size; /* of the whole chunk, unused space included */
    uint32_t lane;
    uint32_t codec;
    uint32_t plain_size; /* of the payload once decompressed; 0 with no codec */
    uint32_t checksum;   /* of the fields above */
    /* The payload's length, and above it the CRC that the payload extends `checksum` to. Being one
     * word, they change together: at every instant the chunk is whole and can be verified. */
    uint64_t published;
};

/* A record is a type byte, a varint length, and that many bytes: for an event its time, then the
 * type's texts, then varint fields. Types below VRS_RECORD_PROCESS are vrs_event_type. */
enum vrs_record_type {
    VRS_RECORD_PROCESS = 128,
    VRS_RECORD_NAME = 129,
    VRS_RECORD_DEVICE = 130,
    VRS_RECORD_HEAP = 131,
    VRS_RECORD_FUNCTION = 132,
    VRS_RECORD_MODULE = 133,
    VRS_RECORD_STACK = 134,
    VRS_RECORD_SYMBOL = 135,
    VRS_RECORD_NOTICE = 136,
    VRS_RECORD_JOIN = 137, /* a stack that is made of two others */
};

enum vrs_module_flags {
    VRS_MODULE_RUNTIME = 1 << 0,
    VRS_MODULE_SCRIPT = 1 << 1,      /* no file: its offsets only number its symbols */
    VRS_MODULE_INTERPRETER = 1 << 2, /* it is, or embeds, a Python interpreter */
};

/* Set in a frame's offset when a signal interrupted it: the offset is then the instruction itself
 * rather than a return address. */
#define VRS_OFFSET_INTERRUPTED (UINT64_C(1) << 63)

static inline uint32_t vrs_file_header_checksum(const struct vrs_file_header *header)
{
    return vrs_crc32c(UINT32_MAX, header, offsetof(struct vrs_file_header, checksum));
}

static inline uint32_t vrs_chunk_header_checksum(const struct vrs_chunk_header *header)
{
    return vrs_crc32c(UINT32_MAX, header, offsetof(struct vrs_chunk_header, checksum));
}

static inline uint64_t vrs_chunk_published(size_t length, uint32_t crc)
{
    return (uint64_t)crc << 32 | length;
}

#define VRS_GAUGE_MAX ((UINT64_C(1) << 48) - 1)

/* A gauge is 48 bits of value under 16 bits of their CRC, so one store keeps it verifiable. */
static inline uint64_t vrs_gauge_encode(uint64_t value)
{
    value = vrs_min(value, VRS_GAUGE_MAX);
    return (uint64_t)vrs_crc32c(UINT32_MAX, &value, 6) << 48 | value;
}

VRS_MUST_CHECK static inline bool vrs_gauge_decode(uint64_t gauge, uint64_t *value)
{
    *value = gauge & VRS_GAUGE_MAX;
    return vrs_gauge_encode(*value) == gauge;
}

/* How an event's field is stored, and what it refers to. */
enum vrs_field_kind {
    VRS_FIELD_PLAIN = 0,
    VRS_FIELD_SIGNED, /* zigzag */
    VRS_FIELD_BLOCK,  /* zigzag difference from the chunk's previous such field */
    VRS_FIELD_TIME,   /* zigzag difference from the event's time */
    VRS_FIELD_HEAP,
    VRS_FIELD_DEVICE,
    VRS_FIELD_FUNCTION,
    VRS_FIELD_NAME,
    VRS_FIELD_STACK,
};

struct vrs_event_schema {
    uint8_t field_count; /* 0 for a type that this version does not know */
    bool has_text;
    uint8_t kinds[VRS_EVENT_MAX_FIELDS];
};

const struct vrs_event_schema *vrs_event_schema(unsigned type);

/* What events are stored relative to. It is zero at the start of each chunk. */
struct vrs_deltas {
    uint64_t time_ns;
    uint64_t block;
};

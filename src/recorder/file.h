/* This process's trace file: making it, growing it, and its header. The functions up to
 * vrs_file_fail are called under the lock. Every failure stops the recording for good. */
#pragma once

#include "trace/format.h"

#include <vramscope/trace.h>

/* A chunk in memory: part of the file where that is mapped, otherwise a private copy. */
struct vrs_chunk {
    struct vrs_chunk_header *header; /* NULL for none */
    size_t size;
    uint64_t offset;
    bool is_mapped;
    bool is_slot; /* its memory belongs to the ring */
};

void vrs_file_init(void);
void vrs_file_in_child(void);

bool vrs_file_exists(void);
const char *vrs_file_path(void);

/* A new file is hidden until it takes its name, so that no reader meets one that does not yet say
 * whose it is, and none that a kill or a full disk left so. */
VRS_MUST_CHECK bool vrs_file_create(void);
VRS_MUST_CHECK bool vrs_file_take_name(void);

/* Appends a chunk of at least `size` bytes. */
VRS_MUST_CHECK bool vrs_file_add_chunk(uint32_t lane, size_t size, struct vrs_chunk *out);

/* Brings the file up to date with a record, and the length, of a chunk that is not mapped. */
bool vrs_file_write_through(const struct vrs_chunk *chunk, const uint8_t *record, size_t size);

/* For a file that is not mapped. */
VRS_MUST_CHECK bool vrs_file_write(uint64_t offset, const void *data, size_t size);

/* In a mapped file these reach only the header's page, and need no lock. */
bool vrs_file_is_mapped(void);
uint64_t vrs_file_read_word(uint64_t offset);
void vrs_file_write_word(uint64_t offset, uint64_t word);

/* For a word that only grows. It needs the lock only if the file is not mapped. */
void vrs_file_raise_word(uint64_t offset, uint64_t word);

/* Stops the recording, and leaves the reason where the user will see it. */
void vrs_file_fail(int error);

/* Says on the program's original stderr that it is not recorded. Preserves errno. */
void vrs_file_complain(const char *reason);

/* These are async-signal-safe and preserve errno. */
void vrs_file_set_ending(vrs_ending ending);
void vrs_file_count_lost(void);

void vrs_chunk_release(struct vrs_chunk *chunk);

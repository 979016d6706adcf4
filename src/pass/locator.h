/*
 * Finds the live block at any address or handle, in all memories at once. The ledger cannot: it
 * indexes only the blocks that others may lie inside. A zeroed locator is empty.
 */
#pragma once

#include "analysis/report.h"
#include "base/map.h"

enum {
    VRS_LOCATOR_LAYERS = 8 /* how many blocks may share one address */
};

struct vrs_block_facts {
    uint64_t serial, id, bytes;
    uint32_t stack;
    uint32_t memory; /* its place in the report */
    vrs_space space;
    bool has_address; /* its id is one */
    bool is_segment;
    bool is_lasting; /* no pool can hand it on while work that uses it is queued */
};

/* One copy between a block and the host. */
struct vrs_crossing {
    uint64_t host_address, device_address, bytes;
};

struct vrs_located {
    struct vrs_block_facts facts;
    struct vrs_crossing last_upload, last_download; /* these two lines are for the caller */
    uint64_t uploaded_bytes;
    struct vrs_stretch *stretches;
};

struct vrs_locator {
    struct vrs_map blocks;            /* by serial */
    VRS_ARRAY(uint64_t) unindexed;    /* serials. Most blocks are gone before anyone asks */
    void *layers[VRS_LOCATOR_LAYERS]; /* trees of <search.h>; nothing overlaps within one */
    bool has_left_out_pinned;         /* for lack of a layer */
    bool out_of_memory;
};

struct vrs_location {
    struct vrs_located *block; /* the innermost; NULL if there is none to name */
    bool is_runtimes;          /* some block around the address is not plain host memory */
    bool is_pinned;            /* some block around it is pinned */
};

void vrs_locator_deinit(struct vrs_locator *locator);

void vrs_locator_add(struct vrs_locator *locator, const struct vrs_block_facts *facts);
void vrs_locator_remove(struct vrs_locator *locator, uint64_t serial);
void vrs_locator_map(struct vrs_locator *locator, uint64_t serial, uint64_t address,
                     uint64_t bytes);
void vrs_locator_unmap(struct vrs_locator *locator, uint64_t serial, uint64_t address,
                       uint64_t bytes);

struct vrs_location vrs_locate(struct vrs_locator *locator, uint64_t address, bool only_lasting);

/* The rows of rocprof's CSV files, of every version and kind, in one form. */
#pragma once

#include "import/text.h"

/* How a row names an agent, which is a CPU or a GPU. */
struct vrs_agent_name {
    enum vrs_agent_count {
        VRS_NO_AGENT,
        VRS_AMONG_ALL, /* "Agent 4", or 4 */
        VRS_AMONG_CPUS,
        VRS_AMONG_GPUS,
    } among;
    uint32_t number;
};

/* A row of agent_info.csv. */
struct vrs_agent {
    uint64_t node, logical_node;
    bool is_gpu;
    const char *name, *pci_address;
};

/* Rows of one time take effect in this order. */
enum vrs_rocprof_kind {
    VRS_ROCPROF_RANGE,
    VRS_ROCPROF_CALL,
    VRS_ROCPROF_BLOCK,
    VRS_ROCPROF_HANDLE, /* a block for virtual memory */
    VRS_ROCPROF_SCRATCH,
    VRS_ROCPROF_KERNEL,
    VRS_ROCPROF_COPY,
};

struct vrs_rocprof_row {
    enum vrs_rocprof_kind kind;
    vrs_direction direction;
    bool is_free;
    struct vrs_agent_name agent, source; /* of a copy, `agent` is the destination */
    int32_t pid;                         /* -1 if the row does not say */
    const char *name;
    uint64_t start_ns, end_ns, thread, stream, call;
    uint64_t block, bytes; /* scratch memory has no address, so its block is the queue */
};

struct vrs_rocprof_file {
    const char *path;
    const char *original; /* the file that it repeats, or NULL */
    size_t first_row, row_count;
    uint64_t start_ns, end_ns;
    bool has_kernels, has_copies, has_blocks, has_sizeless_scratch;
    struct vrs_text_damage damage;
};

/* A zeroed one is empty. */
struct vrs_rocprof_rows {
    VRS_ARRAY(struct vrs_rocprof_row) rows;
    VRS_ARRAY(struct vrs_rocprof_file) files; /* those that are traces */
    VRS_ARRAY(struct vrs_agent) agents;
    struct vrs_text_damage agents_damage;
    const char *agents_path;
    bool is_before_v3;
    struct vrs_map names;
    struct vrs_arena arena;
};

enum vrs_rocprof_content {
    VRS_ROCPROF_NOTHING,
    VRS_ROCPROF_STATISTICS,
    VRS_ROCPROF_COUNTERS,
    VRS_ROCPROF_UNTIMED,
    VRS_ROCPROF_AGENTS,
    VRS_ROCPROF_TRACE,
};

/* Judges by the header in the window. */
enum vrs_rocprof_content vrs_rocprof_content(const struct vrs_infile *file);

void vrs_rocprof_rows_deinit(struct vrs_rocprof_rows *rows);
vrs_status vrs_rocprof_read(struct vrs_rocprof_rows *rows, struct vrs_infile *file);

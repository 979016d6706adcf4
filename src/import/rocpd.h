/* The parts of the importer of rocpd databases, which rocprofv3 writes. */
#pragma once

#include "import/profile.h"

enum vrs_rocpd_agent_kind {
    VRS_ROCPD_UNKNOWN_AGENT,
    VRS_ROCPD_CPU,
    VRS_ROCPD_GPU,
};

struct vrs_rocpd_agent {
    enum vrs_rocpd_agent_kind kind;
    vrs_device_info info; /* a GPU's */
};

/* What a record's row in rocpd_event adds to it. */
struct vrs_rocpd_event {
    const char *category; /* NULL when unknown */
    const char *message;  /* a ROCTx range's name; NULL if there is none */
    int64_t call;         /* shared by a call and its work */
};

/* One run's tables. Their names end in its UUID, and their ids mean nothing outside it. A merged
 * file has several runs; its views only put their tables end to end. */
struct vrs_rocpd {
    struct vrs_profile *profile;
    const char *suffix;
    struct vrs_map processes, threads, agents, events, kernels; /* by the ids of their rows */
    struct vrs_map devices;                                     /* (process, agent) -> device */
    size_t first_call;                                          /* in the profile's list */
};

/* The columns that say whose a record is. */
struct vrs_rocpd_row {
    int64_t process, thread, start_ns, end_ns, event;
};

#define VRS_ROCPD_COLUMNS(row)                                                \
    VRS_NUMBER("pid", (row).process, -1), VRS_NUMBER("tid", (row).thread, 0), \
        VRS_NEEDED("start", (row).start_ns), VRS_NEEDED("end", (row).end_ns), \
        VRS_NUMBER("event_id", (row).event, -1)

/* No clock since boot reads 0 or less. */
static inline uint64_t vrs_rocpd_time(int64_t time_ns)
{
    return time_ns > 0 ? (uint64_t)time_ns : 1;
}

/* "rocpd_region_UUID" for "region". */
const char *vrs_rocpd_table(const struct vrs_rocpd *run, const char *name);

/* Reads the tables that records refer to. */
void vrs_rocpd_read_info(struct vrs_rocpd *run);

/* Each takes the id of a row, and makes do if the run has no such row. */
struct vrs_profiled *vrs_rocpd_process(struct vrs_rocpd *run, int64_t id);
uint64_t vrs_rocpd_thread(const struct vrs_rocpd *run, int64_t id);
const struct vrs_rocpd_agent *vrs_rocpd_agent(const struct vrs_rocpd *run, int64_t id);
const struct vrs_rocpd_event *vrs_rocpd_event(const struct vrs_rocpd *run, int64_t id);
vrs_id vrs_rocpd_device(struct vrs_rocpd *run, struct vrs_profiled *process, int64_t agent);

/* Keeps the calls and the ranges. */
void vrs_rocpd_read_regions(struct vrs_rocpd *run);

/* Adds the calls with their arguments, once their work has been read. */
void vrs_rocpd_add_calls(struct vrs_rocpd *run);

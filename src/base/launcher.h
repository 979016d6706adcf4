/* What a parallel job's launcher tells a process about its place. Nothing here calls malloc. */
#pragma once

#include "base/common.h"

struct vrs_launcher_rank {
    int64_t number;   /* -1 if it is not part of a parallel job */
    uint64_t count;   /* of the job's ranks; 0 when unknown */
    uint64_t attempt; /* 0, and then another number each time that the job is restarted */
    uint64_t job;     /* a hash on which all ranks agree; a later job may have it too */
};

/* This process's. A launcher has none, even one that another launcher started. */
struct vrs_launcher_rank vrs_launcher_rank(void);

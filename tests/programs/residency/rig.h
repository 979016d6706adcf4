/* A made checkpoint in the working folder, and a manager over doubles of memory. */
#pragma once

#include "unit.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/checkpoint.h>
#include <vramscope/residency.h>

#define OK(call) assert_string_equal((call) == VRS_OK ? "" : vrs_last_error(), "")
#define FAILS(call, status, words) expect_failure(call, VRS_ERROR_##status, words, __LINE__)
#define PINNED VRS_UNIT_PINNED
#define WINDOWED VRS_UNIT_WINDOWED
#define CACHEABLE VRS_UNIT_CACHEABLE
#define DEVICE VRS_TIER_DEVICE
#define HOST VRS_TIER_HOST
#define DISK VRS_TIER_DISK

enum {
    UNITS = 12, /* each is a shard of three tensors */
    DEVICES = 2,
    STAGING_BYTES = 100,
};

/* A device's double keeps its bytes inverted, so that only an upload puts them right. */
struct memory_double {
    vrs_resource *resource;
    _Atomic uint64_t bytes, peak_bytes, refusals;
    _Atomic uint64_t capacity_bytes; /* 0 for none */
};

struct rig {
    uint64_t device_bytes[DEVICES];
    vrs_budgets budgets;
    vrs_unit units[UNITS];
    size_t unit_count;
    vrs_residency_options options;
    bool is_direct; /* the host can touch the devices */

    struct memory_double devices[DEVICES], host;
    atomic_bool uploads_fail, uploads_stall, is_stalled;
    vrs_residency *manager;
};

extern vrs_checkpoint *checkpoint;
extern __thread size_t allocations_until_failure; /* 0 for never */

void make_checkpoint(void);
const char *shard_path(size_t unit);

/* The first eight have 1,000 bytes each. */
vrs_unit made_unit(size_t index, vrs_tier tier, vrs_unit_policy policy);

/* One device, and units on disk with a policy each: p, w or c. Those that are pinned are on the
 * device. */
void rig_init(struct rig *rig, const char *policies, uint64_t device_bytes, uint64_t host_bytes);
vrs_status rig_start(struct rig *rig);

/* Checks that all was freed, and that no budget was ever exceeded. */
void rig_deinit(struct rig *rig);

bool has_right_bytes(const struct rig *rig, size_t unit, vrs_tier tier, const vrs_lease *lease);

/* Leases it, checks its bytes, and releases it. */
vrs_status touch(struct rig *rig, size_t unit, vrs_tier tier);

/* For each unit: d on the device, h on the host, b for both, or a dot. It checks the report too. */
const char *whereabouts(struct rig *rig);

vrs_residency_counters counters_of(const struct rig *rig);
void expect_failure(vrs_status status, vrs_status expected, const char *words, int line);

int test_placement(void);
int test_report(void);
int test_rules(void);
int test_faults(void);
int test_random(void);
int test_threads(void);

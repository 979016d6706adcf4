/*
 * Where a model's weights are: a placement gives each unit of them a tier within budgets, a static
 * report says what that comes to, and a manager loads and evicts them as an engine runs. Link with
 * -lvramscope-analysis -lvramscope.
 *
 * Every function is thread-safe, but for the one that destroys an object. A struct that a function
 * fills needs its `struct_size` set first.
 */
#ifndef VRAMSCOPE_RESIDENCY_H
#define VRAMSCOPE_RESIDENCY_H

#include <vramscope/checkpoint.h>
#include <vramscope/observed.h>
#include <vramscope/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Placement ------------------------------------------------------------------------------ */

#define VRS_PLACEMENT_MAX_DEVICES 1024

typedef struct vrs_placement vrs_placement;

typedef enum vrs_tier {
    VRS_TIER_DEVICE = 0,
    VRS_TIER_HOST = 1,
    VRS_TIER_DISK = 2,
} vrs_tier;

typedef enum vrs_unit_policy {
    VRS_UNIT_PINNED = 0,    /* never evicted from its tier */
    VRS_UNIT_WINDOWED = 1,  /* used in the order of the units, as layers are; evicted first */
    VRS_UNIT_CACHEABLE = 2, /* used in no order, as experts are */
} vrs_unit_policy;

typedef enum vrs_physical_semantics {
    VRS_PHYSICAL_UNKNOWN = 0, /* planned as separate tiers */
    VRS_PHYSICAL_UNIFIED = 1,
    VRS_PHYSICAL_SEPARATE_TIERS = 2,
} vrs_physical_semantics;

/* Weights that are loaded and evicted together. */
typedef struct vrs_unit {
    size_t struct_size;
    const char *id;
    uint64_t bytes;
    vrs_tier tier;
    vrs_unit_policy policy;
    size_t device;        /* where it runs, whatever its tier: an index into `device_bytes` */
    uint64_t state_bytes; /* left free on that device at all times, as for a layer's KV cache */
    const char *const *tensors; /* their names in the checkpoint. Only a manager needs them */
    size_t tensor_count;
} vrs_unit;

/* A budget of 0 forbids a tier, and UINT64_MAX sets no limit. */
typedef struct vrs_budgets {
    size_t struct_size;
    const uint64_t *device_bytes;
    size_t device_count;
    uint64_t host_bytes;
    uint64_t disk_bytes;
    /* Unified memory has one device, whose budget is the capacity: host bytes count against it. */
    vrs_physical_semantics physical_semantics;
    size_t window_units; /* the windowed unit in use and those loaded ahead of it; 2 by default */
    uint64_t staging_bytes; /* of the host's budget, kept for a manager's reads from disk */
} vrs_budgets;

typedef enum vrs_strategy {
    VRS_STRATEGY_NONE = 0,     /* no placement fits */
    VRS_STRATEGY_RESIDENT = 1, /* each unit stays where it is used */
    VRS_STRATEGY_HOST_STREAMING = 2,
    VRS_STRATEGY_DISK_STREAMING = 3, /* some units may come from the host too */
} vrs_strategy;

typedef struct vrs_device_share {
    uint64_t resident_bytes; /* of its units in the device tier */
    uint64_t state_bytes;
    uint64_t window_bytes; /* the room that it needs besides, for units from other tiers */
} vrs_device_share;

typedef struct vrs_placement_info {
    vrs_strategy strategy;
    size_t unit_count;
    uint64_t total_bytes; /* of all units, without their state */
    uint64_t device_bytes, host_bytes, disk_bytes;
    /* With VRS_STRATEGY_NONE, the units are placed as in the nearest miss, which lacks this much in
     * this tier. */
    uint64_t shortfall_bytes;
    vrs_tier short_tier;
    const vrs_budgets *budgets; /* with the defaults filled in */
} vrs_placement_info;

/* Takes the units as they are placed, and copies all that it is given. VRS_ERROR_INVALID_ARGUMENT
 * for an empty or repeated id, a unit of no bytes, a pinned unit on disk, a sum beyond INT64_MAX,
 * an exceeded budget, and a device that cannot hold its pinned units and the window. */
VRS_API vrs_status vrs_placement_create(const vrs_budgets *budgets, const vrs_unit *units,
                                        size_t unit_count, vrs_placement **out);

/* Chooses each unit's tier and device: all on the devices if that fits, or else as many as fit
 * beside the window, with the rest on the host and then on disk. Those that it keeps on a device
 * become pinned. A pinned unit that comes with the host tier stays there. That nothing fits is a
 * strategy, and not an error. */
VRS_API vrs_status vrs_placement_choose(const vrs_budgets *budgets, const vrs_unit *units,
                                        size_t unit_count, vrs_placement **out);

enum vrs_placement_flags {
    VRS_PLACEMENT_EMBEDDING_ON_HOST = 1 << 0, /* for an engine that looks tokens up there */
};

/* The same for a checkpoint's own units: a windowed one for each layer, such as "layer 7", and a
 * pinned one for each part outside the layers, such as "embedding". */
VRS_API vrs_status vrs_placement_choose_for_checkpoint(const vrs_budgets *budgets,
                                                       const vrs_checkpoint *checkpoint,
                                                       uint64_t flags, vrs_placement **out);

/* Takes NULL. */
VRS_API void vrs_placement_destroy(vrs_placement *placement);

/* These last as long as the placement. The last two are NULL past the end. */
VRS_API const vrs_placement_info *vrs_placement_describe(const vrs_placement *placement);
VRS_API const vrs_unit *vrs_placement_unit(const vrs_placement *placement, size_t index);
VRS_API const vrs_device_share *vrs_placement_device(const vrs_placement *placement, size_t index);

/* The index of the unit with this id, or VRS_ERROR_NOT_FOUND. */
VRS_API vrs_status vrs_placement_find(const vrs_placement *placement, const char *id, size_t *out);

/* As in JSON: "host", "windowed", "separate_tiers", "disk_streaming". NULL for no such value. */
VRS_API const char *vrs_tier_name(vrs_tier tier);
VRS_API const char *vrs_unit_policy_name(vrs_unit_policy policy);
VRS_API const char *vrs_physical_semantics_name(vrs_physical_semantics semantics);
VRS_API const char *vrs_strategy_name(vrs_strategy strategy);

/* ---- The static memory report --------------------------------------------------------------- */

#define VRS_STATIC_MEMORY_MAX_JSON_BYTES (16 << 20)

/* On unified memory, the host's and the devices' bytes are parts of one capacity. */
typedef struct vrs_static_memory {
    size_t struct_size;
    vrs_observed logical_parameter_bytes;
    vrs_observed current_host_resident_bytes;   /* with staging and loads under way */
    vrs_observed current_device_resident_bytes; /* of all devices, with loads under way */
    vrs_observed planned_disk_backed_bytes;
    vrs_observed backend_active_allocation_bytes; /* of the devices' allocators, whoever asked */
    vrs_observed backend_allocator_cache_bytes;
    vrs_observed currently_cached_shards;
    vrs_physical_semantics physical_semantics;
} vrs_static_memory;

/* Without a manager the current figures are unavailable. The report's texts are constants. */
VRS_API vrs_status vrs_placement_get_static_memory(const vrs_placement *placement,
                                                   vrs_static_memory *out);

/* Compares all eight fields, with their kinds, sources and reasons. */
VRS_API bool vrs_static_memory_equal(const vrs_static_memory *a, const vrs_static_memory *b);

/* One line of JSON. Release it with free. */
VRS_API vrs_status vrs_static_memory_to_json(const vrs_static_memory *report, char **out);

/* These two make a report that owns its texts. The JSON is a report, or an object with one under
 * "static_memory", as `vramscope fit --json` prints. Unknown keys are passed over. */
VRS_API vrs_status vrs_static_memory_copy(const vrs_static_memory *report, vrs_static_memory **out);
VRS_API vrs_status vrs_static_memory_from_json(const char *json, size_t json_bytes,
                                               vrs_static_memory **out);

/* For a report from those two. Takes NULL. */
VRS_API void vrs_static_memory_destroy(vrs_static_memory *report);

/* ---- The live manager ----------------------------------------------------------------------- */

typedef struct vrs_residency vrs_residency;
typedef struct vrs_lease vrs_lease;

/* Copies from the host to a block of a device's resource, and returns when the bytes are there. Any
 * thread may call it, and several at once. An error sets a message: vrs_set_error. */
typedef vrs_status vrs_upload_fn(void *context, size_t device, void *to, const void *from,
                                 size_t bytes);

typedef struct vrs_residency_options {
    size_t struct_size;
    /* One for each device of the placement; they are retained. Blocks are allocated and freed on
     * the default stream. */
    vrs_resource *const *devices;
    size_t device_count;
    vrs_resource *host;    /* the C library's heap by default */
    vrs_upload_fn *upload; /* needed if the host cannot touch a device's memory */
    void *upload_context;
    size_t max_open_shards; /* 4 by default */
    bool skips_prefetch;    /* then it has no thread, and loads a unit only when asked for it */
} vrs_residency_options;

/* Loads the device and host tiers, and begins to prefetch the first window. The checkpoint and the
 * placement may be destroyed afterwards. */
VRS_API vrs_status vrs_residency_create(const vrs_checkpoint *checkpoint,
                                        const vrs_placement *placement,
                                        const vrs_residency_options *options, vrs_residency **out);

/* Frees all its memory, and ends any leases that are left. Takes NULL. */
VRS_API void vrs_residency_destroy(vrs_residency *manager);

/* Holds a unit on its device or on the host, and loads it first if it must. Leasing a windowed unit
 * on its device moves the window there. It waits for loads, but never for another lease to end:
 * VRS_ERROR_BUSY if leases or the window hold the room, and
 * VRS_ERROR_OUT_OF_MEMORY if the budget can never hold it, or the resource refuses. */
VRS_API vrs_status vrs_residency_acquire(vrs_residency *manager, size_t unit, vrs_tier tier,
                                         vrs_lease **out);

/* Work that reads the unit must have ended, or be on the resource's default stream. Takes NULL. */
VRS_API void vrs_lease_release(vrs_lease *lease);

/* The unit's one block. It has the tensors with no gaps, each aligned to the largest power of two
 * that divides its size, up to the resource's alignment or VRS_ALIGNMENT. */
VRS_API void *vrs_lease_data(const vrs_lease *lease);

/* Where a tensor is, as the file stores it; VRS_ERROR_NOT_FOUND if it is not of this unit.
 * `out_bytes` may be NULL. */
VRS_API vrs_status vrs_lease_tensor(const vrs_lease *lease, const char *name, void **out,
                                    uint64_t *out_bytes);

/* Waits until no load is under way or due. Gives the first error that prefetching has met since the
 * last call; a lease of that unit tries again. */
VRS_API vrs_status vrs_residency_wait(vrs_residency *manager);

/* Evicts all that may be evicted from the devices, or from the host. */
VRS_API vrs_status vrs_residency_trim(vrs_residency *manager, vrs_tier tier);

/* The report's texts are constants. */
VRS_API vrs_status vrs_residency_get_static_memory(vrs_residency *manager, vrs_static_memory *out);

typedef struct vrs_unit_state {
    size_t struct_size;
    bool is_on_device, is_on_host; /* loaded whole */
    bool is_in_window;
    size_t lease_count;
} vrs_unit_state;

VRS_API vrs_status vrs_residency_get_unit_state(vrs_residency *manager, size_t unit,
                                                vrs_unit_state *out);

typedef struct vrs_residency_counters {
    size_t struct_size;
    uint64_t hits;   /* leases of a unit that was there */
    uint64_t stalls; /* leases that waited for a load under way */
    uint64_t misses; /* leases that had to load it */
    uint64_t prefetches, evictions, shard_opens;
    uint64_t disk_read_bytes;
    uint64_t peak_device_bytes, peak_host_bytes;
    uint64_t staging_bytes;
} vrs_residency_counters;

VRS_API vrs_status vrs_residency_get_counters(vrs_residency *manager, vrs_residency_counters *out);

#ifdef __cplusplus
}
#endif
#endif

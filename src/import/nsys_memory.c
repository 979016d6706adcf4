/* Nsight Systems' memory events: blocks, static symbols and stream-ordered pools. */
#include "import/nsys.h"

#include <inttypes.h>
#include <stdio.h>

enum memory_kind { /* ENUM_CUDA_MEM_KIND */
    PAGEABLE,
    PINNED,
    DEVICE,
    ARRAY,
    MANAGED,
    DEVICE_STATIC,
    MANAGED_STATIC,
    KNOWN_KINDS,
};

enum operation {
    ALLOCATE = 0, /* these two are ENUM_CUDA_DEV_MEM_EVENT_OPER */
    DEALLOCATE = 1,
    POOL_NEWS,
};

enum {
    POOL_DESTROYED = 2, /* ENUM_CUDA_MEMPOOL_OPER */
    POOL_IMPORTED = 2,  /* ENUM_CUDA_MEMPOOL_TYPE */
};

static const vrs_space spaces[KNOWN_KINDS] = {
    [PAGEABLE] = VRS_SPACE_HOST,          [PINNED] = VRS_SPACE_PINNED,
    [DEVICE] = VRS_SPACE_DEVICE,          [ARRAY] = VRS_SPACE_DEVICE,
    [MANAGED] = VRS_SPACE_MANAGED,        [DEVICE_STATIC] = VRS_SPACE_DEVICE,
    [MANAGED_STATIC] = VRS_SPACE_MANAGED,
};

struct memory_row {
    int64_t time_ns, process, device, address, bytes, kind, operation, call, stream;
    int64_t pool, pool_bytes, imported_pool;
    size_t number;
};

struct memory_reader {
    struct vrs_nsys *nsys;
    VRS_ARRAY(struct memory_row) rows;
    struct vrs_map heaps; /* (process, address) -> the heap of the latest block there */
    struct vrs_map pools; /* (process, address) -> heap */
    struct vrs_map with_stacks, joined_late; /* processes */
};

static void reader_deinit(struct memory_reader *reader)
{
    vrs_array_deinit(&reader->rows);
    vrs_map_deinit(&reader->heaps);
    vrs_map_deinit(&reader->pools);
    vrs_map_deinit(&reader->with_stacks);
    vrs_map_deinit(&reader->joined_late);
}

static void remember(struct memory_reader *reader, struct vrs_map *map,
                     const struct vrs_profiled *process, int64_t key, uint64_t value)
{
    vrs_database_check_memory(&reader->nsys->profile.database,
                              value && vrs_map_put(map, (uintptr_t)process, (uint64_t)key, value));
}

static uint64_t recall(const struct vrs_map *map, const struct vrs_profiled *process, int64_t key)
{
    return vrs_map_get(map, (uintptr_t)process, (uint64_t)key);
}

static vrs_id heap_named(struct vrs_profiled *process, const char *name, vrs_space space,
                         vrs_id device, uint64_t flags)
{
    bool is_on_host = space == VRS_SPACE_PINNED || space == VRS_SPACE_HOST;
    return vrs_build_heap(process->builder,
                          &(vrs_heap_info){sizeof(vrs_heap_info), name, VRS_NSYS_RUNTIME, space,
                                           .device = is_on_host ? 0 : device, .ordinal = -1,
                                           .flags = VRS_HEAP_DRIVER | flags});
}

vrs_id vrs_nsys_driver_heap(struct vrs_profiled *process, vrs_space space, vrs_id device,
                            uint64_t flags)
{
    return heap_named(process, "cuda driver", space, device, flags);
}

static bool is_static(const struct memory_row *row)
{
    return row->kind == DEVICE_STATIC || row->kind == MANAGED_STATIC;
}

static vrs_id heap_of(struct memory_reader *reader, struct vrs_profiled *process,
                      const struct memory_row *row, vrs_id device)
{
    vrs_space space = spaces[row->kind];
    uint64_t flags = recall(&reader->joined_late, process, 0) ? VRS_HEAP_JOINED_LATE : 0;
    if (row->pool) {
        char name[40];
        snprintf(name, sizeof name, "cuda pool 0x%" PRIx64, (uint64_t)row->pool);
        vrs_id heap = heap_named(process, name, space, device, flags | VRS_HEAP_CACHING);
        remember(reader, &reader->pools, process, row->pool, heap);
        return heap;
    }
    if (is_static(row))
        return heap_named(process, "cuda static symbols", space, device, 0);
    if (row->kind == ARRAY)
        return heap_named(process, "cuda arrays", space, device, flags | VRS_HEAP_HANDLES);
    return vrs_nsys_driver_heap(process, space, device, flags);
}

/* A symbol is part of the program's code, which no figure of allocations includes. */
static uint64_t block_flags(const struct memory_row *row)
{
    if (is_static(row))
        return VRS_BLOCK_STATIC | VRS_BLOCK_BORROWED;
    return row->imported_pool ? VRS_BLOCK_BORROWED : 0;
}

static void add_pool_size(struct memory_reader *reader, struct vrs_profiled *process,
                          const struct memory_row *row, vrs_id heap)
{
    vrs_event event = {
        VRS_EVENT_HEAP_TOTALS, vrs_nsys_time(reader->nsys, row->time_ns),
        .totals = {heap, VRS_TOTALS_RESERVED, .reserved_bytes = (uint64_t)row->pool_bytes}};
    if (row->pool && row->pool_bytes >= 0)
        vrs_profile_add_event(&reader->nsys->profile, process, &event);
}

static void add_block(struct memory_reader *reader, struct vrs_profiled *process,
                      const struct memory_row *row)
{
    struct vrs_profile *profile = &reader->nsys->profile;
    struct vrs_profiled_call *call = vrs_profile_find_call(profile, process, row->call);
    vrs_id device = vrs_profile_device(profile, process, row->device);
    vrs_event event = {VRS_EVENT_ALLOC, vrs_nsys_time(reader->nsys, row->time_ns),
                       call ? call->thread : 0,
                       .alloc = {.block = (uint64_t)row->address,
                                 .bytes = (uint64_t)row->bytes,
                                 .stream = (uint64_t)row->stream,
                                 .flags = block_flags(row)}};
    /* A free may come from another device's context, so the block decides its heap. */
    vrs_id known = row->operation == DEALLOCATE ? recall(&reader->heaps, process, row->address) : 0;
    vrs_id heap = event.alloc.heap = known ?: heap_of(reader, process, row, device);
    remember(reader, &reader->heaps, process, row->address, heap);
    process->has_memory = true;
    if (call)
        call->device = device;

    if (row->operation == ALLOCATE) {
        event.alloc.stack = call ? call->stack : 0;
        if (event.alloc.stack)
            remember(reader, &reader->with_stacks, process, 0, true);
    } else {
        if (!known) { /* it was live before the trace began, and its free states its size */
            vrs_event birth = {VRS_EVENT_ALLOC, .alloc = event.alloc};
            birth.alloc.flags |= VRS_BLOCK_PREEXISTING;
            vrs_profile_add_event(profile, process, &birth);
        }
        event.type = VRS_EVENT_FREE;
        event.free = (vrs_free_event){heap, (uint64_t)row->address, (uint64_t)row->stream};
    }
    vrs_profile_add_event(profile, process, &event);
    add_pool_size(reader, process, row, heap);
}

static void add_row(struct memory_reader *reader, const struct memory_row *row)
{
    struct vrs_profile *profile = &reader->nsys->profile;
    struct vrs_profiled *process = vrs_nsys_process(reader->nsys, row->process);
    if (!process)
        return;
    if (row->operation == POOL_NEWS) {
        /* Only a block tells which memory a pool is in, and a new one holds nothing. */
        vrs_id heap = recall(&reader->pools, process, row->pool);
        if (!heap && row->pool && row->pool_bytes > 0)
            heap = heap_of(reader, process, row, vrs_profile_device(profile, process, row->device));
        if (heap)
            add_pool_size(reader, process, row, heap);
    } else if ((uint64_t)row->kind >= KNOWN_KINDS || row->bytes < 0) {
        vrs_trace_warn(process->builder->trace,
                       "Memory events of an unknown kind or size were left out.");
    } else {
        add_block(reader, process, row);
    }
}

static void keep(struct memory_reader *reader, struct memory_row row)
{
    row.number = reader->rows.count;
    vrs_database_check_memory(&reader->nsys->profile.database, vrs_array_push(&reader->rows, row));
}

#define MEMORY_COLUMNS(row)                                                         \
    VRS_NEEDED("start", (row).time_ns), VRS_NUMBER("globalPid", (row).process, -1), \
        VRS_NUMBER("deviceId", (row).device, -1),                                   \
        VRS_NUMBER("localMemoryPoolSize", (row).pool_bytes, -1)

static void read_rows(struct memory_reader *reader)
{
    struct vrs_database *database = &reader->nsys->profile.database;
    struct memory_row row = {0};
    vrs_each_row(database, "CUDA_GPU_MEMORY_USAGE_EVENTS", MEMORY_COLUMNS(row),
                 VRS_NEEDED("address", row.address), VRS_NEEDED("bytes", row.bytes),
                 VRS_NEEDED("memoryOperationType", row.operation), VRS_NEEDED("memKind", row.kind),
                 VRS_NUMBER("correlationId", row.call, 0), VRS_NUMBER("streamId", row.stream, 0),
                 VRS_NUMBER("localMemoryPoolAddress", row.pool, 0),
                 VRS_NUMBER("importedMemoryPoolAddress", row.imported_pool, 0)) {
        if (row.operation != ALLOCATE && row.operation != DEALLOCATE) {
            row.operation = ALLOCATE;
            row.kind = KNOWN_KINDS;
        }
        keep(reader, row);
    }

    row = (struct memory_row){.kind = DEVICE, .operation = POOL_NEWS};
    int64_t operation, type;
    vrs_each_row(database, "CUDA_GPU_MEMORY_POOL_EVENTS", MEMORY_COLUMNS(row),
                 VRS_NEEDED("address", row.pool), VRS_NUMBER("operationType", operation, 0),
                 VRS_NUMBER("poolType", type, 0)) {
        row.pool_bytes = operation == POOL_DESTROYED ? 0 : row.pool_bytes;
        if (type != POOL_IMPORTED)
            keep(reader, row);
    }
}

static int by_time(const void *a, const void *b)
{
    const struct memory_row *left = a, *right = b;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns)
               ?: vrs_order(left->number, right->number);
}

/* The signs that collection began after CUDA did: a call that started it, or a free of an address
 * that is new to the trace. */
static void find_late_joins(struct memory_reader *reader)
{
    struct vrs_profile *profile = &reader->nsys->profile;
    vrs_array_each(call, &profile->calls)
        if (vrs_same_text(call->function, "cudaProfilerStart") ||
            vrs_same_text(call->function, "cuProfilerStart"))
            remember(reader, &reader->joined_late, call->process, 0, true);

    VRS_SCOPED(vrs_map_deinit) struct vrs_map seen = {0};
    vrs_array_each(row, &reader->rows) {
        struct vrs_profiled *process = vrs_nsys_process(reader->nsys, row->process);
        if (row->operation == ALLOCATE)
            remember(reader, &seen, process, row->address, true);
        else if (row->operation == DEALLOCATE && !recall(&seen, process, row->address))
            remember(reader, &reader->joined_late, process, 0, true);
    }
}

void vrs_nsys_read_memory(struct vrs_nsys *nsys)
{
    VRS_SCOPED(reader_deinit) struct memory_reader reader = {nsys};
    read_rows(&reader);
    vrs_array_sort(&reader.rows, by_time);
    find_late_joins(&reader);
    vrs_array_each(row, &reader.rows)
        add_row(&reader, row);

    vrs_array_each(process, &nsys->profile.processes)
        if ((*process)->has_memory && !recall(&reader.with_stacks, *process, 0))
            vrs_trace_warn_aside((*process)->builder->trace,
                                 "The allocations have no call stacks. To record them, add "
                                 "--cudabacktrace=memory:0 to `nsys profile`.");
}

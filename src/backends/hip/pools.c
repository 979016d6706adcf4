#include "pools.h"

#include "blocks.h"
#include "handles.h"
#include "runtime.h"
#include "streams.h"

#include <pthread.h>

struct pool {
    struct heap heap;
    void *handle;
    uint64_t limit_bytes;
    struct pool *next;

    /* It keeps figures in order, and the pool alive while it is asked. */
    pthread_mutex_t mutex;
    bool is_destroyed;
    _Atomic uint64_t reserved_bytes;
};

static struct directory by_handle;
static struct pool *_Atomic all_pools;

static struct pool *find_pool(const void *handle)
{
    const struct listing *entry = directory_find(&by_handle, handle);
    struct pool *pool = entry ? (struct pool *)entry->pointer : NULL;
    return pool && !has_ended(&pool->heap) ? pool : NULL;
}

static struct pool *add_pool(void *handle, const char *name, int device, vrs_space space)
{
    if (!is_device(device))
        return NULL;
    use_device(device);
    HOLD_HANDLES;
    struct pool *pool = find_pool(handle);
    if (pool || !(pool = NEW(struct pool)))
        return pool;
    *pool = (struct pool){{.space = space, .device = device},
                          handle,
                          .next = all_pools,
                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    define_heap(&pool->heap, name, VRS_HEAP_CACHING);
    directory_put(&by_handle, handle, pool, 0);
    all_pools = pool;
    return pool;
}

static void measure(struct pool *pool)
{
    uint64_t bytes;
    pthread_mutex_lock(&pool->mutex);
    if (!pool->is_destroyed && !has_ended(&pool->heap) &&
        TRY(hipMemPoolGetAttribute, pool->handle, HIP_POOL_RESERVED_BYTES, &bytes) &&
        bytes != pool->reserved_bytes) {
        pool->reserved_bytes = bytes;
        RECORD(VRS_EVENT_HEAP_TOTALS, vrs_heap_totals_event, pool->heap.id, VRS_TOTALS_RESERVED,
               .reserved_bytes = bytes);
    }
    pthread_mutex_unlock(&pool->mutex);
}

void measure_pools(void)
{
    for (struct pool *pool = all_pools; pool; pool = pool->next)
        measure(pool);
}

static bool is_captured(const struct call *call)
{
    if (!capture_count || is_running_work(call->stream))
        return false;
    notify("Memory that a HIP graph allocates or frees is not recorded.");
    return true;
}

/* A pool that the program did not create is its device's default one. */
static void before_alloc(struct call *call)
{
    int device = device_of_stream(call->stream);
    void *handle = (void *)call->subject;
    if (is_captured(call) || !is_device(device) ||
        (!handle && !TRY(hipDeviceGetMemPool, &handle, device)))
        return;
    call->device = device;
    call->state = handle;
}

static bool is_over_limit(const struct pool *pool, uint64_t bytes)
{
    uint64_t used_bytes = pool->reserved_bytes;
    return pool->limit_bytes &&
           (bytes > pool->limit_bytes || used_bytes > pool->limit_bytes - bytes);
}

static void after_alloc(struct call *call)
{
    if (!call->state || (call->result != HIP_OK && call->result != HIP_OUT_OF_MEMORY))
        return;
    struct pool *pool =
        find_pool(call->state)
            ?: add_pool(call->state, "hip default pool", call->device, VRS_SPACE_DEVICE);
    if (!pool)
        return;
    if (call->result == HIP_OK)
        measure(pool);
    if (call->result != HIP_OK && is_over_limit(pool, call->bytes))
        check_failure(call, &pool->heap,
                      (vrs_failure_event){.bytes = call->bytes,
                                          .flags = VRS_FAILURE_LIMIT,
                                          .limit_bytes = pool->limit_bytes,
                                          .limit_name = vrs_define_name("the pool's maxSize")});
    else
        after_allocation(call, (struct block){.bytes = call->bytes, .heap = &pool->heap});
}

static void before_free(struct call *call)
{
    if (!is_captured(call))
        begin_free(call, POINTER);
}

static void after_create(struct call *call)
{
    if (call->result != HIP_OK)
        return;
    const struct hip_pool_properties *wanted = call->detail;
    bool is_on_device = wanted->location.type == HIP_LOCATION_DEVICE;
    struct pool *pool =
        add_pool(*call->out, "hip pool", is_on_device ? wanted->location.id : current_device(),
                 is_on_device ? VRS_SPACE_DEVICE : VRS_SPACE_PINNED);
    if (pool)
        pool->limit_bytes = wanted->maxSize;
}

static void after_trim(struct call *call)
{
    struct pool *pool = call->result == HIP_OK ? find_pool(call->subject) : NULL;
    if (pool)
        measure(pool);
}

/* The handle is forgotten first, because another thread's new pool may get it. */
static void before_destroy(struct call *call)
{
    struct pool *pool = call->state = find_pool(call->subject);
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    HOLD_HANDLES;
    directory_remove(&by_handle, pool->handle);
}

/* Its live blocks stay until they are freed, but it caches no more. */
static void after_destroy(struct call *call)
{
    struct pool *pool = call->state;
    if (!pool)
        return;
    pool->is_destroyed = call->result == HIP_OK;
    if (pool->is_destroyed)
        RECORD(VRS_EVENT_HEAP_TOTALS, vrs_heap_totals_event, pool->heap.id, VRS_TOTALS_RESERVED);
    pthread_mutex_unlock(&pool->mutex);
    HOLD_HANDLES;
    if (call->result != HIP_OK)
        directory_put(&by_handle, pool->handle, pool, 0);
}

const struct hooks pooled_memory = {before_alloc, after_alloc, NEEDS_STACK | FOR_MEMORY};
const struct hooks freeing_async = {before_free, after_free, FOR_MEMORY};
const struct hooks creating_pool = {NULL, after_create, FOR_MEMORY};
const struct hooks trimming_pool = {NULL, after_trim, FOR_MEMORY};
const struct hooks destroying_pool = {before_destroy, after_destroy, FOR_MEMORY};

/* Records one of everything through the back-end interface, from three threads. No two fields of
 * an event are equal, so a reader that mixes them up is caught. */
#include <pthread.h>
#include <vramscope/backend.h>

#define RECORD(type, fields, ...) vrs_record(type, &(fields){__VA_ARGS__}, sizeof(fields))

static vrs_id device, driver, pool;
static pthread_barrier_t both_have_a_lane;

static void define_memory(void)
{
    device = vrs_define_device(&(vrs_device_info){sizeof(vrs_device_info), "cuda", "Test GPU",
                                                  "GPU-1234", "0000:3b:00.0", 3, 1 << 30, 0});
    driver = vrs_define_heap(&(vrs_heap_info){sizeof(vrs_heap_info), "driver", "cuda",
                                              VRS_SPACE_DEVICE, device, 3, 0, VRS_HEAP_DRIVER});
    pool = vrs_define_heap(&(vrs_heap_info){sizeof(vrs_heap_info), "pool", NULL, VRS_SPACE_DEVICE,
                                            device, -1, driver, VRS_HEAP_CACHING});
}

static void record_work(vrs_id stack)
{
    vrs_id launch = vrs_define_function(
        &(vrs_function_info){sizeof(vrs_function_info), "cuda", "launch", "grid:u,where:p"});
    RECORD(VRS_EVENT_CALL, vrs_call_event, launch, 5, 77, -30, stack, 9, VRS_CALL_LAUNCHED,
           {64, UINT64_MAX});
    RECORD(VRS_EVENT_ACTIVITY, vrs_activity_event, VRS_ACTIVITY_COPY, device, 100, 1ULL << 40,
           vrs_define_name("upload"), 77, stack, 9, 512, VRS_DIRECTION_WITHIN_HOST, 0xa000, 0xb000,
           VRS_ENDPOINT_PAGEABLE, VRS_ENDPOINT_PINNED);
    RECORD(VRS_EVENT_LOST, vrs_lost_event, 4, VRS_EVENT_ACTIVITY);
}

static void *use_pool(void *address)
{
    RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, pool, (uintptr_t)address, 256, vrs_capture_stack());
    pthread_barrier_wait(&both_have_a_lane);
    RECORD(VRS_EVENT_FREE, vrs_free_event, pool, (uintptr_t)address);
    return NULL;
}

static int use_pool_from_threads(void)
{
    pthread_t first, second;
    return pthread_barrier_init(&both_have_a_lane, NULL, 2) ||
           pthread_create(&first, NULL, use_pool, (void *)0x10000) ||
           pthread_create(&second, NULL, use_pool, (void *)0x10100) || pthread_join(first, NULL) ||
           pthread_join(second, NULL);
}

int main(void)
{
    define_memory();
    vrs_id stack = vrs_capture_stack();
    vrs_record_text(VRS_EVENT_RANGE_BEGIN, &(vrs_range_event){0}, sizeof(vrs_range_event), "step");
    RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, driver, UINT64_MAX, 4096, stack, 9, VRS_BLOCK_HANDLE);
    RECORD(VRS_EVENT_MAP, vrs_map_event, driver, UINT64_MAX, 0x10000, 4096);
    RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, pool, 0x10800, 1000, stack);
    RECORD(VRS_EVENT_RANGE_END, vrs_range_event, 0);
    if (use_pool_from_threads())
        return 1;
    record_work(stack);
    RECORD(VRS_EVENT_HEAP_TOTALS, vrs_heap_totals_event, pool, 7, 1000, 4096, 2048, 6);
    RECORD(VRS_EVENT_SAMPLE, vrs_sample_event, device, 15, 1 << 30, 5000, 6000, 7000);
    RECORD(VRS_EVENT_FAILURE, vrs_failure_event, pool, 9000, stack, VRS_FAILURE_LIMIT, 8000,
           vrs_define_name("the cap"), vrs_define_name("OUT_OF_MEMORY"));
    RECORD(VRS_EVENT_HEAP_END, vrs_heap_end_event, pool);
    RECORD(VRS_EVENT_UNMAP, vrs_map_event, driver, UINT64_MAX, 0x10000, 4096);
    RECORD(VRS_EVENT_FREE, vrs_free_event, driver, UINT64_MAX, 9, VRS_BLOCK_HANDLE);
    vrs_record_notice("A notice.");
    return 0;
}

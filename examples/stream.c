/*
 * Streams a checkpoint, layer by layer, through an OpenCL device that may hold a third of it. A
 * kernel sums each tensor where it lies, and the sum is checked against the file. After each unit,
 * the manager's report is checked against what tracking adaptors saw.
 *
 *     vramscope run -- build/examples/stream distilbert/distilgpt2
 */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/checkpoint.h>
#include <vramscope/residency.h>
#include <vramscope/vramscope.h>

enum {
    TOKENS = 2,
    LANES = 64,
};

/* Each byte is weighted by its place, so that one in the wrong place shows too. */
static const char *kernel_source =
    "kernel void sum(global const uchar *data, ulong bytes, global ulong *sums) {"
    "    ulong lane = get_global_id(0), lanes = get_global_size(0), sum = 0;"
    "    for (ulong i = bytes * lane / lanes; i < bytes * (lane + 1) / lanes; i++)"
    "        sum += (i + 1) * data[i];"
    "    sums[lane] = sum;"
    "}";

struct engine {
    cl_command_queue compute, copies; /* two, so that loads overlap with kernels */
    cl_kernel kernel;
    cl_mem sums;
    vrs_resource *device, *host; /* tracking adaptors */
    vrs_checkpoint *checkpoint;
    vrs_placement *placement;
    vrs_residency *manager;
};

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "%s\n", complaint ? complaint : vrs_last_error());
        exit(2);
    }
}

static void check(vrs_status status)
{
    require(status == VRS_OK, NULL);
}

static void open_device(struct engine *engine)
{
    cl_platform_id platform;
    cl_device_id device;
    require(!clGetPlatformIDs(1, &platform, NULL) &&
                !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL),
            "there is no OpenCL device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &kernel_source, NULL, NULL);
    require(!clBuildProgram(program, 1, &device, "", NULL, NULL), "the kernel did not build");
    engine->kernel = clCreateKernel(program, "sum", NULL);
    engine->compute = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    engine->copies = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    engine->sums = clCreateBuffer(context, CL_MEM_WRITE_ONLY, LANES * sizeof(cl_ulong), NULL, NULL);
    require(engine->kernel && engine->compute && engine->copies && engine->sums,
            "the OpenCL device could not be set up");
    clReleaseProgram(program);
    clReleaseContext(context);
}

static vrs_status upload(void *queue, size_t device, void *to, const void *from, size_t bytes)
{
    cl_int result = clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, bytes, 0, NULL, NULL);
    return result ? vrs_set_error(VRS_ERROR_RUNTIME, "the copy to device %zu failed with %d",
                                  device, result)
                  : VRS_OK;
}

static void open_model(struct engine *engine, const char *model)
{
    check(vrs_checkpoint_open(model, &engine->checkpoint));
    uint64_t bytes = vrs_checkpoint_describe(engine->checkpoint)->weight_bytes, third = bytes / 3;
    vrs_budgets budgets = {sizeof budgets,           .device_bytes = &third,
                           .device_count = 1,        .host_bytes = 2 * third,
                           .disk_bytes = UINT64_MAX, .staging_bytes = bytes / 100};
    /* A small model's embedding alone is often more than a third of it. */
    check(vrs_placement_choose_for_checkpoint(&budgets, engine->checkpoint,
                                              VRS_PLACEMENT_EMBEDDING_ON_HOST, &engine->placement));

    vrs_resource *svm, *pool, *heap;
    /* The OpenCL resource asks for VRS_ALIGNMENT more, to align the pool's segment. */
    size_t pool_bytes = (third / VRS_ALIGNMENT - 1) * VRS_ALIGNMENT;
    vrs_pool_options pool_options = {sizeof pool_options, "weights", pool_bytes, pool_bytes};
    check(vrs_opencl_resource_create(engine->copies, NULL, &svm));
    check(vrs_pool_create(svm, &pool_options, &pool));
    check(vrs_tracking_create(pool, NULL, &engine->device));
    check(vrs_host_resource_create(&heap));
    check(vrs_tracking_create(heap, NULL, &engine->host));
    vrs_resource_release(svm);
    vrs_resource_release(pool);
    vrs_resource_release(heap);

    vrs_residency_options options = {sizeof options,    .devices = &engine->device,
                                     .device_count = 1, .host = engine->host,
                                     .upload = upload,  .upload_context = engine->copies};
    check(vrs_residency_create(engine->checkpoint, engine->placement, &options, &engine->manager));
    printf("%" PRIu64 " bytes in %zu shards, through a budget of %" PRIu64 ": %s\n\n", bytes,
           vrs_checkpoint_describe(engine->checkpoint)->shard_count, third,
           vrs_strategy_name(vrs_placement_describe(engine->placement)->strategy));
}

static uint64_t sum_on_device(const struct engine *engine, const void *data, cl_ulong bytes)
{
    cl_ulong sums[LANES], sum = 0;
    require(!clSetKernelArgSVMPointer(engine->kernel, 0, data) &&
                !clSetKernelArg(engine->kernel, 1, sizeof bytes, &bytes) &&
                !clSetKernelArg(engine->kernel, 2, sizeof(cl_mem), &engine->sums) &&
                !clEnqueueNDRangeKernel(engine->compute, engine->kernel, 1, NULL, &(size_t){LANES},
                                        NULL, 0, NULL, NULL) &&
                !clEnqueueReadBuffer(engine->compute, engine->sums, CL_TRUE, 0, sizeof sums, sums,
                                     0, NULL, NULL),
            "the kernel failed");
    for (size_t i = 0; i < LANES; i++)
        sum += sums[i];
    return sum;
}

static uint64_t sum_on_host(const unsigned char *data, uint64_t bytes)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < bytes; i++)
        sum += (i + 1) * data[i];
    return sum;
}

static uint64_t sum_in_file(const vrs_checkpoint *checkpoint, const char *name)
{
    const vrs_checkpoint_tensor *tensor = vrs_checkpoint_find_tensor(checkpoint, name);
    FILE *file = fopen(vrs_checkpoint_shard_at(checkpoint, tensor->shard)->path, "rb");
    unsigned char *data = malloc(tensor->bytes + 1);
    require(file && data && !fseek(file, (long)tensor->offset_bytes, SEEK_SET) &&
                fread(data, 1, tensor->bytes, file) == tensor->bytes,
            "a shard could not be read");
    uint64_t sum = sum_on_host(data, tensor->bytes);
    free(data);
    fclose(file);
    return sum;
}

static uint64_t use_unit(const struct engine *engine, const vrs_unit *unit, const vrs_lease *lease,
                         vrs_tier tier)
{
    uint64_t total = 0;
    for (size_t i = 0; i < unit->tensor_count; i++) {
        void *data;
        uint64_t bytes;
        check(vrs_lease_tensor(lease, unit->tensors[i], &data, &bytes));
        uint64_t sum =
            tier == VRS_TIER_HOST ? sum_on_host(data, bytes) : sum_on_device(engine, data, bytes);
        require(sum == sum_in_file(engine->checkpoint, unit->tensors[i]),
                "a tensor differs from the file");
        total += sum;
    }
    return total;
}

/* An engine need not wait. It is done here so that three sets of books show the same moment. */
static void check_books(const struct engine *engine, const vrs_unit *unit, uint64_t sum)
{
    if (vrs_residency_wait(engine->manager) != VRS_OK)
        fprintf(stderr, "Not prefetched: %s\n", vrs_last_error());
    vrs_static_memory report = {sizeof report};
    vrs_range_push("check");
    check(vrs_residency_get_static_memory(engine->manager, &report));
    vrs_range_pop();
    int64_t device_bytes = report.current_device_resident_bytes.value;
    int64_t host_bytes = report.current_host_resident_bytes.value;
    require((size_t)device_bytes == vrs_tracking_allocated_bytes(engine->device) &&
                (size_t)host_bytes == vrs_tracking_allocated_bytes(engine->host),
            "the report differs from the tracking adaptors");
    printf("%-10s %-7s %12" PRId64 " %12" PRId64 " %12" PRId64 " %12" PRId64 " %7" PRId64
           "  %016" PRIx64 "\n",
           unit->id, vrs_tier_name(unit->tier), device_bytes, host_bytes,
           report.backend_active_allocation_bytes.value, report.backend_allocator_cache_bytes.value,
           report.currently_cached_shards.value, sum);
}

static void run_token(const struct engine *engine)
{
    const vrs_unit *unit;
    for (size_t i = 0; (unit = vrs_placement_unit(engine->placement, i)); i++) {
        vrs_tier tier = unit->policy == VRS_UNIT_PINNED ? unit->tier : VRS_TIER_DEVICE;
        vrs_lease *lease;
        check(vrs_residency_acquire(engine->manager, i, tier, &lease));
        check_books(engine, unit, use_unit(engine, unit, lease, tier));
        vrs_lease_release(lease);
    }
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: stream MODEL");
    struct engine engine = {0};
    open_device(&engine);
    open_model(&engine, argv[1]);

    printf("%-10s %-7s %12s %12s %12s %12s %7s  %s\n", "unit", "tier", "on device", "on host",
           "pool active", "pool cached", "shards", "sum");
    for (int token = 0; token < TOKENS; token++)
        run_token(&engine);
    vrs_residency_counters counters = {sizeof counters};
    check(vrs_residency_get_counters(engine.manager, &counters));
    printf("\nEvery tensor was right. %" PRIu64 " prefetches, %" PRIu64
           " misses, and at most %" PRIu64 " bytes on the device.\n",
           counters.prefetches, counters.misses, counters.peak_device_bytes);

    vrs_residency_destroy(engine.manager);
    vrs_placement_destroy(engine.placement);
    vrs_checkpoint_close(engine.checkpoint);
    vrs_resource_release(engine.device);
    vrs_resource_release(engine.host);
    clReleaseMemObject(engine.sums);
    clReleaseKernel(engine.kernel);
    clReleaseCommandQueue(engine.compute);
    clReleaseCommandQueue(engine.copies);
    return 0;
}

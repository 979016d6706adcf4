#include "rig.h"

#include <sched.h>

enum {
    TENSORS = 3
};

vrs_checkpoint *checkpoint;
__thread size_t allocations_until_failure;

static char ids[UNITS][16], paths[UNITS][32], names[UNITS][TENSORS][32];
static const char *name_lists[UNITS][TENSORS];

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);

static bool must_fail(void)
{
    return allocations_until_failure && --allocations_until_failure == 0;
}

void *__wrap_malloc(size_t bytes)
{
    return must_fail() ? NULL : __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return must_fail() ? NULL : __real_calloc(count, bytes);
}

/* The least aligned comes first in the file. */
static size_t tensor_bytes(size_t unit, size_t tensor)
{
    return (size_t[]){3, 512, 485 + (unit < 8 ? 0 : 211 * (unit - 7))}[tensor];
}

static uint8_t byte_at(size_t unit, size_t tensor, size_t offset)
{
    return (uint8_t)((offset + 1) * (unit * TENSORS + tensor + 1) % 251);
}

static void write_shard(size_t unit, FILE *index)
{
    char header[512];
    uint64_t length = 0;
    for (size_t i = 0, end = 0; i < TENSORS; end += tensor_bytes(unit, i++)) {
        sprintf(names[unit][i], "layers.%zu.w%zu", unit, i);
        name_lists[unit][i] = names[unit][i];
        length += (size_t)sprintf(
            header + length,
            "%c\"%s\":{\"dtype\":\"U8\",\"shape\":[%zu],\"data_offsets\":[%zu,%zu]}", i ? ',' : '{',
            names[unit][i], tensor_bytes(unit, i), end, end + tensor_bytes(unit, i));
        fprintf(index, "%c\"%s\":\"%s\"", unit || i ? ',' : '{', names[unit][i], paths[unit]);
    }
    header[length++] = '}';
    FILE *file = fopen(paths[unit], "wb");
    fwrite(&length, sizeof length, 1, file);
    fwrite(header, 1, length, file);
    for (size_t i = 0; i < TENSORS; i++)
        for (size_t offset = 0; offset < tensor_bytes(unit, i); offset++)
            fputc(byte_at(unit, i, offset), file);
    fclose(file);
}

void make_checkpoint(void)
{
    FILE *index = fopen("model.safetensors.index.json", "w");
    fputs("{\"weight_map\":", index);
    for (size_t unit = 0; unit < UNITS; unit++) {
        sprintf(ids[unit], "u%zu", unit);
        sprintf(paths[unit], "part%zu.safetensors", unit);
        write_shard(unit, index);
    }
    fputs("}}", index);
    fclose(index);
    vrs_checkpoint_close(checkpoint);
    OK(vrs_checkpoint_open("model.safetensors.index.json", &checkpoint));
}

const char *shard_path(size_t unit)
{
    return paths[unit];
}

vrs_unit made_unit(size_t index, vrs_tier tier, vrs_unit_policy policy)
{
    vrs_unit unit = {sizeof unit,
                     ids[index],
                     0,
                     tier,
                     policy,
                     .tensors = name_lists[index],
                     .tensor_count = TENSORS};
    for (size_t i = 0; i < TENSORS; i++)
        unit.bytes += tensor_bytes(index, i);
    return unit;
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream __attribute__((unused)),
                           void **out)
{
    struct memory_double *memory = state;
    if (memory->capacity_bytes && memory->bytes + bytes > memory->capacity_bytes) {
        memory->refusals++;
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "the double is full");
    }
    uint64_t now = atomic_fetch_add(&memory->bytes, bytes) + bytes, peak = memory->peak_bytes;
    while (peak < now && !atomic_compare_exchange_weak(&memory->peak_bytes, &peak, now))
        ;
    *out = aligned_alloc(VRS_ALIGNMENT, vrs_round_up(bytes, VRS_ALIGNMENT));
    return VRS_OK;
}

static void deallocate(void *state, void *ptr, size_t bytes,
                       vrs_stream stream __attribute__((unused)))
{
    free(ptr);
    ((struct memory_double *)state)->bytes -= bytes;
}

static vrs_status upload(void *context, size_t device, void *to, const void *from, size_t bytes)
{
    struct rig *rig = context;
    for (; rig->uploads_stall; sched_yield())
        rig->is_stalled = true;
    if (rig->uploads_fail)
        return vrs_set_error(VRS_ERROR_RUNTIME, "the bus of device %zu is down", device);
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)to)[i] = (uint8_t) ~((const uint8_t *)from)[i];
    return VRS_OK;
}

static vrs_resource *start_double(struct memory_double *memory, bool is_opaque)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate};
    vrs_resource_options options = {sizeof options, &ops, memory, "double",
                                    .space = is_opaque ? VRS_SPACE_DEVICE : VRS_SPACE_HOST};
    if (!memory->resource)
        OK(vrs_resource_create(&options, &memory->resource));
    return memory->resource;
}

void rig_init(struct rig *rig, const char *policies, uint64_t device_bytes, uint64_t host_bytes)
{
    *rig = (struct rig){
        {device_bytes},
        {sizeof(vrs_budgets), rig->device_bytes, 1, host_bytes + STAGING_BYTES, UINT64_MAX,
         .staging_bytes = STAGING_BYTES},
        .unit_count = strlen(policies),
        .options = {sizeof(vrs_residency_options), .upload = upload, .upload_context = rig}};
    for (size_t i = 0; policies[i]; i++)
        rig->units[i] = made_unit(i, policies[i] == 'p' ? DEVICE : DISK,
                                  policies[i] == 'p'   ? PINNED
                                  : policies[i] == 'w' ? WINDOWED
                                                       : CACHEABLE);
}

vrs_status rig_start(struct rig *rig)
{
    vrs_resource *devices[DEVICES];
    for (size_t i = 0; i < DEVICES; i++)
        devices[i] = start_double(&rig->devices[i], !rig->is_direct);
    vrs_residency_options options = rig->options;
    options.devices = devices;
    options.device_count = DEVICES;
    options.host = start_double(&rig->host, false);
    vrs_placement *placement;
    vrs_status status = vrs_placement_create(&rig->budgets, rig->units, rig->unit_count, &placement)
                            ?: vrs_residency_create(checkpoint, placement, &options, &rig->manager);
    vrs_placement_destroy(placement);
    return status;
}

static void stop_double(struct memory_double *memory, uint64_t budget_bytes)
{
    assert_int_equal(memory->bytes, 0);
    assert_in_range(memory->peak_bytes, 0, budget_bytes);
    vrs_resource_release(memory->resource);
}

void rig_deinit(struct rig *rig)
{
    vrs_residency_destroy(rig->manager);
    for (size_t i = 0; i < DEVICES; i++)
        stop_double(&rig->devices[i], rig->device_bytes[i]);
    stop_double(&rig->host, rig->budgets.host_bytes);
}

bool has_right_bytes(const struct rig *rig, size_t unit, vrs_tier tier, const vrs_lease *lease)
{
    uint8_t mask = tier == DEVICE && !rig->is_direct ? 0xff : 0;
    for (size_t i = 0; i < TENSORS; i++) {
        void *data;
        uint64_t bytes;
        if (vrs_lease_tensor(lease, names[unit][i], &data, &bytes) != VRS_OK ||
            bytes != tensor_bytes(unit, i) || (uintptr_t)data % vrs_min(bytes & -bytes, 256))
            return false;
        for (size_t offset = 0; offset < bytes; offset++)
            if ((((uint8_t *)data)[offset] ^ mask) != byte_at(unit, i, offset))
                return false;
    }
    return true;
}

vrs_status touch(struct rig *rig, size_t unit, vrs_tier tier)
{
    vrs_lease *lease;
    vrs_status status = vrs_residency_acquire(rig->manager, unit, tier, &lease);
    assert_true(status == VRS_OK ? has_right_bytes(rig, unit, tier, lease) : !lease);
    vrs_lease_release(lease);
    return status;
}

const char *whereabouts(struct rig *rig)
{
    static char text[UNITS + 1];
    OK(vrs_residency_wait(rig->manager));
    memset(text, 0, sizeof text);
    for (size_t i = 0; i < rig->unit_count; i++) {
        vrs_unit_state state = {sizeof state};
        OK(vrs_residency_get_unit_state(rig->manager, i, &state));
        text[i] = ".dhb"[state.is_on_device + 2 * state.is_on_host];
    }
    vrs_static_memory report = {sizeof report};
    OK(vrs_residency_get_static_memory(rig->manager, &report));
    assert_int_equal(report.current_device_resident_bytes.value,
                     rig->devices[0].bytes + rig->devices[1].bytes);
    assert_int_equal(report.current_host_resident_bytes.value, rig->host.bytes);
    assert_in_range(report.currently_cached_shards.value, 0, rig->options.max_open_shards ?: 4);
    return text;
}

vrs_residency_counters counters_of(const struct rig *rig)
{
    vrs_residency_counters counters = {sizeof counters};
    OK(vrs_residency_get_counters(rig->manager, &counters));
    return counters;
}

void expect_failure(vrs_status status, vrs_status expected, const char *words, int line)
{
    if (status != expected || !strstr(vrs_last_error(), words))
        fail_msg("line %d: status %d, and \"%s\"", line, status, vrs_last_error());
}

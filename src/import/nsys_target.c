/* What an Nsight Systems export says of the machine and its processes. */
#include "import/nsys.h"

enum {
    WARNING_SEVERITY = 2, /* ENUM_DIAGNOSTIC_SEVERITY_LEVEL */
    ERROR_SEVERITY = 3,
    MAX_DIAGNOSTICS = 4, /* passed on for one process */
};

/* Where the machine's number begins, in a global id and in a process's key. */
enum {
    MACHINE_SHIFT = 48,
    KEY_MACHINE_SHIFT = 24,
};

struct gpu {
    vrs_device_info info;
    bool shares_ordinal;
};

/* Events name a device by its CUDA ordinal, which CUDA_VISIBLE_DEVICES makes each process's own. */
struct gpus {
    struct vrs_map by_id, by_ordinal; /* (machine, number) -> struct gpu */
    struct vrs_map of_process;        /* (pid, ordinal) -> struct seen_gpu */
};

struct seen_gpu {
    int64_t id;
    const char *uuid;
};

static void gpus_deinit(struct gpus *gpus)
{
    vrs_map_deinit(&gpus->by_id);
    vrs_map_deinit(&gpus->by_ordinal);
    vrs_map_deinit(&gpus->of_process);
}

/* As nvidia-smi and the CUDA back end write it. */
static const char *full_uuid(struct vrs_database *database, const char *uuid)
{
    if (!uuid || !*uuid)
        return NULL;
    bool has_prefix = vrs_starts_with(uuid, "GPU-") || vrs_starts_with(uuid, "MIG-");
    return vrs_arena_format(&database->arena, "%s%s", has_prefix ? "" : "GPU-", uuid);
}

static void read_gpus(struct vrs_database *database, struct gpus *gpus)
{
    int64_t machine, id, ordinal, capacity_bytes, pid;
    const char *name, *bus, *uuid;
    vrs_each_row(database, "TARGET_INFO_GPU", VRS_NUMBER("vmId", machine, 0),
                 VRS_NUMBER("id", id, -1), VRS_NUMBER("cuDevice", ordinal, -1),
                 VRS_NUMBER("totalMemory", capacity_bytes, 0), VRS_TEXT("name", name),
                 VRS_TEXT("busLocation", bus), VRS_TEXT("uuid", uuid)) {
        uint64_t place = (uint64_t)machine >> MACHINE_SHIFT;
        struct gpu row = {{sizeof row.info, .name = vrs_database_keep(database, name),
                           .uuid = full_uuid(database, uuid),
                           .pci_address = bus && *bus ? vrs_database_keep(database, bus) : NULL,
                           .capacity_bytes = capacity_bytes < 0 ? 0 : (uint64_t)capacity_bytes},
                          vrs_map_get(&gpus->by_ordinal, place, (uint64_t)ordinal)};
        uintptr_t gpu = (uintptr_t)vrs_arena_copy(&database->arena, &row, sizeof row);
        vrs_database_check_memory(
            database, gpu && vrs_map_put(&gpus->by_id, place, (uint64_t)id, gpu) &&
                          vrs_map_put(&gpus->by_ordinal, place, (uint64_t)ordinal, gpu));
    }
    vrs_each_row(database, "TARGET_INFO_CUDA_DEVICE", VRS_NUMBER("pid", pid, -1),
                 VRS_NUMBER("cudaId", ordinal, -1), VRS_NUMBER("gpuId", id, -1),
                 VRS_TEXT("uuid", uuid)) {
        struct seen_gpu row = {id, full_uuid(database, uuid)};
        uintptr_t seen = (uintptr_t)vrs_arena_copy(&database->arena, &row, sizeof row);
        vrs_database_check_memory(database, seen && vrs_map_put(&gpus->of_process, (uint64_t)pid,
                                                                (uint64_t)ordinal, seen));
    }
}

static const struct gpu *gpu_in(const struct vrs_map *map, uint64_t machine, int64_t number)
{
    return vrs_map_get_pointer(map, machine, (uint64_t)number)
               ?: vrs_map_get_pointer(map, 0, (uint64_t)number);
}

static vrs_device_info details_of(const struct gpus *gpus, uint64_t machine, int64_t pid,
                                  int64_t ordinal)
{
    const struct seen_gpu *seen =
        vrs_map_get_pointer(&gpus->of_process, (uint64_t)pid, (uint64_t)ordinal);
    const struct gpu *gpu = seen ? gpu_in(&gpus->by_id, machine, seen->id)
                                 : gpu_in(&gpus->by_ordinal, machine, ordinal);
    vrs_device_info info = {sizeof info};
    if (gpu && (seen || !gpu->shares_ordinal))
        info = gpu->info;
    if (seen && seen->uuid) {
        if (info.uuid && strncmp(info.uuid, seen->uuid, UINT8_MAX) != 0)
            info.capacity_bytes = 0; /* a MIG instance has only a part of it */
        info.uuid = seen->uuid;
    }
    return info;
}

static void describe_devices(struct vrs_profile *profile)
{
    VRS_SCOPED(gpus_deinit) struct gpus gpus = {0};
    read_gpus(&profile->database, &gpus);
    vrs_map_each(slot, &profile->process_ids) {
        struct vrs_builder *builder = ((struct vrs_profiled *)(uintptr_t)slot->value)->builder;
        const vrs_device_info *device;
        for (vrs_id id = 1; (device = vrs_trace_device(builder->trace, id)); id++) {
            vrs_device_info info = details_of(&gpus, slot->key[0] >> KEY_MACHINE_SHIFT,
                                              builder->trace->process.pid, device->ordinal);
            if (device->ordinal >= 0 &&
                vrs_profile_measure(profile, info.name) + vrs_profile_measure(profile, info.uuid) +
                    vrs_profile_measure(profile, info.pci_address) + info.capacity_bytes)
                vrs_build_device_details(builder, id, &info);
        }
    }
}

static struct vrs_profiled *known_process(const struct vrs_profile *profile, int64_t global_id)
{
    return vrs_profile_find_process(profile, vrs_nsys_process_key(global_id));
}

/* Only the name is taken: this table also holds the environment. */
static void read_hosts(struct vrs_profile *profile)
{
    struct vrs_database *database = &profile->database;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map hosts = {0};
    int64_t machine;
    const char *name, *value;
    vrs_each_row(database, "TARGET_INFO_SYSTEM_ENV", VRS_NUMBER("globalVid", machine, 0),
                 VRS_TEXT("name", name), VRS_TEXT("value", value))
        if (vrs_same_text(name, "Hostname") && (value = vrs_database_keep(database, value)))
            vrs_database_check_memory(
                database,
                vrs_map_put(&hosts, (uint64_t)machine >> MACHINE_SHIFT, 0, (uintptr_t)value));
    vrs_map_each(slot, &profile->process_ids) {
        struct vrs_profiled *process = (void *)(uintptr_t)slot->value;
        const char *host = vrs_map_get_pointer(&hosts, slot->key[0] >> KEY_MACHINE_SHIFT, 0)
                               ?: vrs_map_get_pointer(&hosts, 0, 0);
        process->builder->trace->process.host = vrs_profile_text(profile, process, host);
    }
}

static void read_processes(struct vrs_profile *profile)
{
    struct vrs_profiled *process;
    int64_t id, rank, severity;
    const char *text;
    vrs_each_row(&profile->database, "PROCESSES", VRS_NUMBER("globalPid", id, -1),
                 VRS_TEXT("name", text))
        if ((process = known_process(profile, id)))
            process->builder->trace->process.program = vrs_profile_text(profile, process, text);

    vrs_each_row(&profile->database, "MPI_RANKS", VRS_NUMBER("globalTid", id, -1),
                 VRS_NUMBER("rank", rank, -1))
        if ((process = known_process(profile, id)) && rank >= 0)
            process->builder->trace->process.rank = rank;

    /* Such as "Not all CUDA events might have been collected." */
    vrs_each_row(&profile->database, "DIAGNOSTIC_EVENT", VRS_NUMBER("globalPid", id, -1),
                 VRS_NUMBER("severity", severity, 0), VRS_TEXT("text", text)) {
        bool matters = (severity == WARNING_SEVERITY || severity == ERROR_SEVERITY) && text &&
                       (strstr(text, "CUDA") || strstr(text, "CUPTI"));
        if (matters && (process = known_process(profile, id)) &&
            process->builder->trace->warnings.count < MAX_DIAGNOSTICS)
            vrs_trace_warn(process->builder->trace, "Nsight Systems noted: %.400s", text);
    }
}

void vrs_nsys_read_target(struct vrs_nsys *nsys)
{
    describe_devices(&nsys->profile);
    read_hosts(&nsys->profile);
    read_processes(&nsys->profile);
}

/* The tables that a rocpd run's records refer to: processes, agents, kernels and events. */
#include "import/rocpd.h"

#include <inttypes.h>
#include <stdio.h>

struct process_row {
    int64_t pid, parent_pid;
    const char *host, *command;
    struct vrs_profiled *process; /* once it has a record */
};

const char *vrs_rocpd_table(const struct vrs_rocpd *run, const char *name)
{
    struct vrs_database *database = &run->profile->database;
    const char *table = vrs_arena_format(&database->arena, "rocpd_%s%s", name, run->suffix);
    vrs_database_check_memory(database, table);
    return table ?: "";
}

/* Files a copy of `row` under `id`. NULL when out of memory. */
static void *file_under(struct vrs_database *database, struct vrs_map *map, int64_t id,
                        const void *row, size_t size)
{
    void *copy = vrs_arena_copy(&database->arena, row, size);
    vrs_database_check_memory(database, copy && vrs_map_put(map, (uint64_t)id, 0, (uintptr_t)copy));
    return copy;
}

static void file_text(struct vrs_database *database, struct vrs_map *map, int64_t id,
                      const char *text)
{
    if (text)
        file_under(database, map, id, text, strlen(text) + 1);
}

/* ---- Processes ------------------------------------------------------------------------------ */

static void read_processes(struct vrs_rocpd *run)
{
    struct vrs_database *database = &run->profile->database;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map hosts = {0};
    int64_t id, node, thread;
    const char *text;
    vrs_each_row(database, vrs_rocpd_table(run, "info_node"), VRS_NEEDED("id", id),
                 VRS_TEXT("hostname", text))
        file_text(database, &hosts, id, text);

    struct process_row row = {0};
    vrs_each_row(database, vrs_rocpd_table(run, "info_process"), VRS_NEEDED("id", id),
                 VRS_NUMBER("nid", node, -1), VRS_NUMBER("pid", row.pid, -1),
                 VRS_NUMBER("ppid", row.parent_pid, -1), VRS_TEXT("command", text)) {
        row.host = vrs_map_get_pointer(&hosts, (uint64_t)node, 0);
        row.command = text ? vrs_arena_substring(&database->arena, text, strcspn(text, " ")) : NULL;
        file_under(database, &run->processes, id, &row, sizeof row);
    }

    vrs_each_row(database, vrs_rocpd_table(run, "info_thread"), VRS_NEEDED("id", id),
                 VRS_NUMBER("tid", thread, 0))
        vrs_database_check_memory(
            database, thread <= 0 || vrs_map_put(&run->threads, (uint64_t)id, 0, (uint64_t)thread));
}

struct vrs_profiled *vrs_rocpd_process(struct vrs_rocpd *run, int64_t id)
{
    struct vrs_profile *profile = run->profile;
    struct process_row *row = vrs_map_get_pointer(&run->processes, (uint64_t)id, 0);
    /* rocprofv3 uses the pid as the row's id, and likewise for a thread. */
    row = row
              ?: file_under(&profile->database, &run->processes, id,
                            &(struct process_row){id, .parent_pid = -1}, sizeof *row);
    if (!row || row->process)
        return row ? row->process : NULL;
    if (!(row->process = vrs_profile_process(profile, (uintptr_t)row, row->pid)))
        return NULL;
    row->process->builder->clock = VRS_CLOCK_BOOT;
    vrs_process_info *info = &row->process->builder->trace->process;
    info->parent_pid = row->parent_pid < 0 ? -1 : row->parent_pid;
    info->host = vrs_profile_text(profile, row->process, row->host);
    info->program = vrs_profile_text(profile, row->process, row->command);
    return row->process;
}

uint64_t vrs_rocpd_thread(const struct vrs_rocpd *run, int64_t id)
{
    return vrs_map_get(&run->threads, (uint64_t)id, 0) ?: id < 0 ? 0 : (uint64_t)id;
}

/* ---- Agents --------------------------------------------------------------------------------- */

static uint64_t json_number(struct vrs_database *database, const char *json, const char *path)
{
    return strtoull(vrs_database_json(database, json, path) ?: "0", NULL, 10);
}

/* As rocminfo writes it: the first 8 bytes, as one little-endian number. */
static const char *uuid_of(struct vrs_database *database, const char *json)
{
    const char *bytes = vrs_database_json(database, json, "$.uuid.bytes");
    uint64_t unique_id = 0;
    for (unsigned i = 0; bytes && i < sizeof unique_id; i++) {
        char path[24];
        snprintf(path, sizeof path, "$.value%u", i);
        unique_id |= (json_number(database, bytes, path) & 0xff) << 8 * i;
    }
    return unique_id ? vrs_arena_format(&database->arena, "GPU-%016" PRIx64, unique_id) : NULL;
}

static vrs_device_info gpu_of(struct vrs_database *database, const char *name, const char *json)
{
    vrs_device_info info = {
        sizeof info, .name = vrs_database_keep(database, name), .uuid = uuid_of(database, json),
        .capacity_bytes = json_number(database, json, "$.mem_banks[0].size_in_bytes")};
    unsigned location = (unsigned)json_number(database, json, "$.location_id");
    if (location)
        info.pci_address =
            vrs_arena_format(&database->arena, "%04x:%02x:%02x.%x",
                             (unsigned)json_number(database, json, "$.domain"),
                             location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
    return info;
}

struct gpu_row {
    struct vrs_rocpd_agent *agent;
    int64_t process, index;
    bool is_hidden; /* from HIP, as by HIP_VISIBLE_DEVICES */
};

static int as_hip_numbers_them(const void *a, const void *b)
{
    const struct gpu_row *left = a, *right = b;
    return vrs_order((uint64_t)left->process, (uint64_t)right->process)
               ?: vrs_order(left->is_hidden, right->is_hidden)
               ?: vrs_order((uint64_t)left->index, (uint64_t)right->index);
}

static void number_gpus(struct gpu_row *gpus, size_t count)
{
    vrs_sort(gpus, count, sizeof *gpus, as_hip_numbers_them);
    for (size_t i = 0; i < count; i++) {
        vrs_device_info *info = &gpus[i].agent->info;
        bool follows = i && gpus[i - 1].process == gpus[i].process;
        info->ordinal = follows ? gpus[i - 1].agent->info.ordinal + 1 : 0;
    }
}

/* The partitions of one card repeat its UUID, and would be taken for one device. */
static void tell_partitions_apart(struct vrs_database *database, struct gpu_row *gpus, size_t count)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        vrs_device_info *info = &gpus[i].agent->info;
        uint64_t key = vrs_digest_text((struct vrs_digest){0}, info->uuid).low;
        uint64_t earlier = vrs_map_get(&seen, (uint64_t)gpus[i].process, key);
        vrs_database_check_memory(database,
                                  vrs_map_put(&seen, (uint64_t)gpus[i].process, key, earlier + 1));
        if (info->uuid && earlier)
            info->uuid = vrs_arena_format(&database->arena, "%s/%" PRIu64, info->uuid, earlier);
    }
}

static void read_agents(struct vrs_rocpd *run)
{
    struct vrs_database *database = &run->profile->database;
    VRS_AUTO_ARRAY(struct gpu_row) gpus = {0};
    struct gpu_row row = {0};
    int64_t id;
    const char *type, *product, *name, *json;
    vrs_each_row(database, vrs_rocpd_table(run, "info_agent"), VRS_NEEDED("id", id),
                 VRS_NUMBER("pid", row.process, -1), VRS_NUMBER("type_index", row.index, -1),
                 VRS_TEXT("type", type), VRS_TEXT("product_name", product), VRS_TEXT("name", name),
                 VRS_TEXT("extdata", json)) {
        struct vrs_rocpd_agent agent = {VRS_ROCPD_CPU};
        if (!vrs_same_text(type, "CPU"))
            agent = (struct vrs_rocpd_agent){
                VRS_ROCPD_GPU, gpu_of(database, product && *product ? product : name, json)};
        row.agent = file_under(database, &run->agents, id, &agent, sizeof agent);
        if (!row.agent || agent.kind != VRS_ROCPD_GPU)
            continue;
        row.index = row.index < 0 ? id : row.index;
        row.is_hidden =
            vrs_same_text(vrs_database_json(database, json, "$.runtime_visibility.hip"), "0");
        vrs_database_check_memory(database, vrs_array_push(&gpus, row));
    }
    tell_partitions_apart(database, gpus.items, gpus.count);
    number_gpus(gpus.items, gpus.count);
}

const struct vrs_rocpd_agent *vrs_rocpd_agent(const struct vrs_rocpd *run, int64_t id)
{
    static const struct vrs_rocpd_agent unknown = {VRS_ROCPD_UNKNOWN_AGENT};
    return vrs_map_get_pointer(&run->agents, (uint64_t)id, 0) ?: &unknown;
}

vrs_id vrs_rocpd_device(struct vrs_rocpd *run, struct vrs_profiled *process, int64_t agent_id)
{
    struct vrs_profile *profile = run->profile;
    vrs_id device = vrs_map_get(&run->devices, (uintptr_t)process, (uint64_t)agent_id);
    if (device)
        return device;
    const struct vrs_rocpd_agent *agent = vrs_rocpd_agent(run, agent_id);
    if (!run->agents.count && agent_id >= 0)
        vrs_trace_warn(process->builder->trace,
                       "The file does not list its agents, so devices have their agents' numbers, "
                       "which also count CPUs.");
    device = vrs_profile_device(profile, process,
                                agent->kind == VRS_ROCPD_GPU ? agent->info.ordinal
                                : run->agents.count          ? -1
                                                             : agent_id);
    vrs_profile_measure(profile, agent->info.name);
    if (agent->kind == VRS_ROCPD_GPU && vrs_database_check_memory(&profile->database, device))
        vrs_build_device_details(process->builder, device, &agent->info);
    vrs_database_check_memory(
        &profile->database,
        device && vrs_map_put(&run->devices, (uintptr_t)process, (uint64_t)agent_id, device));
    return device;
}

/* ---- Kernels and events --------------------------------------------------------------------- */

static void read_kernel_names(struct vrs_rocpd *run)
{
    struct vrs_database *database = &run->profile->database;
    int64_t id;
    const char *shown, *symbol;
    vrs_each_row(database, vrs_rocpd_table(run, "info_kernel_symbol"), VRS_NEEDED("id", id),
                 VRS_TEXT("display_name", shown), VRS_TEXT("kernel_name", symbol)) {
        if (symbol && vrs_ends_with(symbol, ".kd")) /* the symbol is of the kernel's descriptor */
            symbol = vrs_arena_substring(&database->arena, symbol, strlen(symbol) - strlen(".kd"));
        file_text(database, &run->kernels, id, shown && *shown ? shown : symbol);
    }
}

static void read_events(struct vrs_rocpd *run)
{
    struct vrs_database *database = &run->profile->database;
    struct vrs_rocpd_event event = {0};
    int64_t id, category;
    const char *json;
    /* Its "correlation_id" is one that a tool may set, and is 0 in rocprofv3's files. */
    vrs_each_row(database, vrs_rocpd_table(run, "event"), VRS_NEEDED("id", id),
                 VRS_NUMBER("category_id", category, -1), VRS_NUMBER("stack_id", event.call, 0),
                 VRS_TEXT("extdata", json)) {
        event.category = vrs_profile_string(run->profile, category);
        event.message =
            json && strstr(json, "message") ? vrs_database_json(database, json, "$.message") : NULL;
        file_under(database, &run->events, id, &event, sizeof event);
    }
}

const struct vrs_rocpd_event *vrs_rocpd_event(const struct vrs_rocpd *run, int64_t id)
{
    static const struct vrs_rocpd_event unknown = {0};
    return vrs_map_get_pointer(&run->events, (uint64_t)id, 0) ?: &unknown;
}

void vrs_rocpd_read_info(struct vrs_rocpd *run)
{
    vrs_profile_read_strings(run->profile, vrs_rocpd_table(run, "string"), "string");
    read_processes(run);
    read_agents(run);
    read_kernel_names(run);
    read_events(run);
}

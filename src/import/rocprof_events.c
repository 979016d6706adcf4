#include "import/rocprof_events.h"

#include "base/error.h"
#include "import/rocm.h"

#define UNSEEN 1
#define CPU UINT64_MAX /* in place of a device */

struct process {
    struct vrs_builder *builder;
    const struct vrs_rocprof_rows *run;
    struct vrs_map roles;    /* agent's number -> VRS_AMONG_CPUS or _GPUS, by what it did */
    struct vrs_map devices;  /* agent's name -> device */
    struct vrs_map heaps;    /* (kind, live block) -> heap */
    struct vrs_map launches; /* id of a call that has device work -> its row, or UNSEEN */
    struct vrs_map names;    /* address of a row's name -> its id */
    uint64_t ranges, unknown_frees;
    bool has_guessed;
};

static void process_deinit(struct process *process)
{
    vrs_map_deinit(&process->roles);
    vrs_map_deinit(&process->devices);
    vrs_map_deinit(&process->heaps);
    vrs_map_deinit(&process->launches);
    vrs_map_deinit(&process->names);
}

static bool is_work(const struct vrs_rocprof_row *row)
{
    return row->kind == VRS_ROCPROF_KERNEL || row->kind == VRS_ROCPROF_COPY;
}

static bool note_role(struct process *process, struct vrs_agent_name agent, bool is_gpu)
{
    return agent.among != VRS_AMONG_ALL ||
           vrs_map_put(&process->roles, agent.number, 0, is_gpu ? VRS_AMONG_GPUS : VRS_AMONG_CPUS);
}

static bool note_work(struct process *process, const struct vrs_rocprof_row *row)
{
    bool is_kernel = row->kind == VRS_ROCPROF_KERNEL;
    if (!is_work(row))
        return true;
    if (row->call && !vrs_map_put(&process->launches, row->call, 0, UNSEEN))
        return false;
    if (is_kernel || !row->direction)
        return !is_kernel || note_role(process, row->agent, true);
    bool is_on_host = row->direction == VRS_DIRECTION_WITHIN_HOST;
    return note_role(process, row->source,
                     !is_on_host && row->direction != VRS_DIRECTION_HOST_TO_DEVICE) &&
           note_role(process, row->agent,
                     !is_on_host && row->direction != VRS_DIRECTION_DEVICE_TO_HOST);
}

/* A number is a logical node's, unless --agent-index=absolute made it a node's. */
static const struct vrs_agent *find_agent(const struct vrs_rocprof_rows *run,
                                          struct vrs_agent_name name, bool is_absolute,
                                          int64_t *ordinal)
{
    *ordinal = 0;
    vrs_array_each(agent, &run->agents) {
        if (name.among == VRS_AMONG_GPUS
                ? agent->is_gpu && *ordinal == name.number
                : (is_absolute ? agent->node : agent->logical_node) == name.number)
            return agent;
        *ordinal += agent->is_gpu;
    }
    return NULL;
}

static vrs_id define_device(struct process *process, struct vrs_agent_name name)
{
    if (name.among == VRS_AMONG_CPUS)
        return CPU;
    if (name.among == VRS_NO_AGENT)
        return vrs_build_device(process->builder, VRS_ROCM_RUNTIME, -1);
    int64_t ordinal;
    const struct vrs_agent *agent = find_agent(process->run, name, false, &ordinal)
                                        ?: find_agent(process->run, name, true, &ordinal);
    bool is_gpu = agent ? agent->is_gpu : true;
    if (!agent && name.among == VRS_AMONG_ALL) {
        /* The driver numbers CPUs first. */
        uint64_t role = vrs_map_get(&process->roles, name.number, 0);
        is_gpu = role ? role == VRS_AMONG_GPUS : name.number > 0;
        process->has_guessed = true;
    }
    if (!is_gpu)
        return CPU;
    vrs_id device =
        vrs_build_device(process->builder, VRS_ROCM_RUNTIME, agent ? ordinal : name.number);
    if (agent)
        vrs_build_device_details(
            process->builder, device,
            &(vrs_device_info){.name = agent->name, .pci_address = agent->pci_address});
    return device;
}

static vrs_id device_of(struct process *process, struct vrs_agent_name name)
{
    vrs_id device = vrs_map_get(&process->devices, name.among, name.number);
    if (!device && (device = define_device(process, name)) &&
        !vrs_map_put(&process->devices, name.among, name.number, device))
        process->builder->status = VRS_ERROR_OUT_OF_MEMORY;
    return device;
}

static vrs_id name_of(struct process *process, const char *text)
{
    vrs_id name = vrs_map_get(&process->names, (uintptr_t)text, 0);
    if (!name && (name = vrs_build_name(process->builder, text, strlen(text))) &&
        !vrs_map_put(&process->names, (uintptr_t)text, 0, name))
        process->builder->status = VRS_ERROR_OUT_OF_MEMORY;
    return name;
}

static vrs_id heap_of(struct process *process, const struct vrs_rocprof_row *row)
{
    vrs_id device = device_of(process, row->agent);
    vrs_heap_info heap = {sizeof heap, "HSA", VRS_ROCM_RUNTIME, .ordinal = -1,
                          .flags = VRS_HEAP_DRIVER};
    heap.space = device == CPU ? VRS_SPACE_PINNED : VRS_SPACE_DEVICE;
    heap.device = device == CPU ? 0 : device;
    if (row->kind != VRS_ROCPROF_BLOCK) {
        heap.name = row->kind == VRS_ROCPROF_SCRATCH ? "scratch" : "HSA virtual memory";
        heap.flags |= VRS_HEAP_HANDLES;
    }
    return vrs_build_heap(process->builder, &heap);
}

/* As the recorder stamps them, so that a reused address sorts rightly. */
static uint64_t moment_of(const struct vrs_rocprof_row *row)
{
    return row->is_free || row->kind == VRS_ROCPROF_RANGE ? row->start_ns : row->end_ns;
}

static vrs_status add_memory(struct process *process, const struct vrs_rocprof_row *row,
                             vrs_event *event)
{
    bool is_scratch = row->kind == VRS_ROCPROF_SCRATCH;
    if (!row->block && !is_scratch) {
        if (!row->bytes)
            return VRS_OK;
        event->type = VRS_EVENT_FAILURE;
        event->failure = (vrs_failure_event){heap_of(process, row), row->bytes};
        return vrs_build_event(process->builder, event);
    }
    /* A queue's new scratch memory replaces its old. */
    vrs_id heap =
        row->is_free || is_scratch ? vrs_map_take(&process->heaps, row->kind, row->block) : 0;
    process->unknown_frees += row->is_free && !is_scratch && !heap;
    event->type = VRS_EVENT_FREE;
    event->free = (vrs_free_event){heap, row->block + is_scratch};
    vrs_status status = heap ? vrs_build_event(process->builder, event) : VRS_OK;
    if (status || row->is_free)
        return status;
    event->type = VRS_EVENT_ALLOC;
    event->alloc = (vrs_alloc_event){heap_of(process, row), row->block + is_scratch, row->bytes};
    return vrs_build_event(process->builder, event)
               ?: vrs_map_put(&process->heaps, row->kind, row->block, event->alloc.heap)
                  ? VRS_OK
                  : vrs_out_of_memory();
}

static vrs_status add_range(struct process *process, const struct vrs_rocprof_row *row,
                            vrs_event *event)
{
    event->type = VRS_EVENT_RANGE_BEGIN;
    event->text = row->name;
    event->range.range = ++process->ranges;
    vrs_event end = {VRS_EVENT_RANGE_END, row->end_ns, row->thread, .range = event->range};
    return vrs_build_event(process->builder, event) ?: vrs_build_event(process->builder, &end);
}

static vrs_status add_call(struct process *process, const struct vrs_rocprof_row *row,
                           vrs_event *event)
{
    bool has_work = vrs_map_get(&process->launches, row->call, 0) == UNSEEN;
    if (has_work && !vrs_map_put(&process->launches, row->call, 0, (uintptr_t)row))
        return vrs_out_of_memory();
    event->type = VRS_EVENT_CALL;
    event->call = (vrs_call_event){
        vrs_build_function(process->builder, vrs_rocm_api(row->name), row->name, ""), row->start_ns,
        row->call, .flags = VRS_CALL_NO_RESULT | (has_work ? VRS_CALL_LAUNCHED : 0)};
    return vrs_build_event(process->builder, event);
}

static vrs_status add_work(struct process *process, const struct vrs_rocprof_row *row,
                           vrs_event *event)
{
    bool is_copy = row->kind == VRS_ROCPROF_COPY;
    vrs_id device = device_of(process, row->agent);
    vrs_id source = is_copy ? device_of(process, row->source) : CPU;
    bool is_between = row->direction == VRS_DIRECTION_WITHIN_DEVICE && source != device;
    device = source != CPU ? source : device;
    event->type = VRS_EVENT_ACTIVITY;
    const struct vrs_rocprof_row *call = vrs_map_get_pointer(&process->launches, row->call, 0);
    call = (uintptr_t)call == UNSEEN ? NULL : call;
    const char *name = row->name ?: call ? call->name : "copy";
    event->time_ns = vrs_max(row->end_ns, call ? call->end_ns : 0);
    event->activity = (vrs_activity_event){
        .kind = is_copy ? VRS_ACTIVITY_COPY : VRS_ACTIVITY_KERNEL,
        .device =
            device != CPU ? device : device_of(process, (struct vrs_agent_name){VRS_NO_AGENT}),
        .start_ns = row->start_ns,
        .end_ns = row->end_ns,
        .name = name_of(process, name),
        .call = row->call,
        .stream = row->stream,
        .bytes = row->bytes,
        .direction = is_between ? VRS_DIRECTION_BETWEEN_DEVICES : row->direction,
    };
    return vrs_build_event(process->builder, event);
}

/* Device work comes last, when the calls that launched it are known. Outer ranges begin first. */
static int by_moment(const void *a, const void *b)
{
    const struct vrs_rocprof_row *left = *(const struct vrs_rocprof_row *const *)a;
    const struct vrs_rocprof_row *right = *(const struct vrs_rocprof_row *const *)b;
    return vrs_order(is_work(left), is_work(right)) ?: vrs_order(moment_of(left), moment_of(right))
               ?: vrs_order(left->kind, right->kind)
               ?: (left->kind == VRS_ROCPROF_RANGE ? vrs_order(right->end_ns, left->end_ns) : 0)
               ?: vrs_order((uintptr_t)left, (uintptr_t)right);
}

vrs_status vrs_rocprof_build(struct vrs_builder *builder, const struct vrs_rocprof_rows *run,
                             const struct vrs_rocprof_row **rows, size_t count)
{
    VRS_SCOPED(process_deinit) struct process process = {builder, run};
    for (size_t i = 0; i < count; i++)
        if (!note_work(&process, rows[i]))
            return vrs_out_of_memory();
    vrs_sort(rows, count, sizeof *rows, by_moment);

    vrs_status status = VRS_OK;
    for (size_t i = 0; !status && i < count; i++) {
        const struct vrs_rocprof_row *row = rows[i];
        vrs_event event = {.time_ns = moment_of(row), .thread = row->thread};
        status = is_work(row)                     ? add_work(&process, row, &event)
                 : row->kind == VRS_ROCPROF_CALL  ? add_call(&process, row, &event)
                 : row->kind == VRS_ROCPROF_RANGE ? add_range(&process, row, &event)
                                                  : add_memory(&process, row, &event);
    }
    if (process.has_guessed)
        vrs_trace_warn(
            builder->trace,
            "Without the run's agent_info.csv, devices have their agents' numbers, and "
            "agent 0 counts as the CPU unless it did a GPU's work. Give the whole folder.");
    vrs_rocm_warn_of_frees(builder, process.unknown_frees);
    return status;
}

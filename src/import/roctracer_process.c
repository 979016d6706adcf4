#include "import/roctracer_process.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "import/roctracer_memory.h"

#define NO_AGENT UINT64_MAX

struct vrs_traced_call {
    vrs_id function;
    uint64_t start_ns, end_ns, moment_ns, thread, id, stream, result;
    size_t first_value;
    uint8_t value_count;
    bool has_result, has_work;
    int32_t device; /* its thread's current one */
};

struct vrs_traced_work {
    vrs_activity_kind kind;
    vrs_direction direction;
    vrs_id name;
    uint64_t start_ns, end_ns, agent, queue, id;
    struct vrs_traced_call *call;
};

void vrs_roctracer_process_deinit(struct vrs_roctracer_process *process)
{
    vrs_array_deinit(&process->calls);
    vrs_array_deinit(&process->values);
    vrs_array_deinit(&process->work);
}

static bool add_call(struct vrs_roctracer_process *process, const struct vrs_roctracer_line *line)
{
    struct vrs_rocm_arguments arguments = {0};
    vrs_call_event event = {0};
    vrs_roctracer_arguments(line, process->builder, &arguments);
    vrs_rocm_describe_call(process->builder, line->name, &arguments, &event);
    struct vrs_traced_call call = {
        .function = event.function,
        .start_ns = line->start_ns,
        .end_ns = line->end_ns,
        .moment_ns = vrs_hip_moment(line->name, line->start_ns, line->end_ns),
        .thread = line->thread,
        .id = line->id,
        .stream = event.stream,
        .result = line->result,
        .first_value = process->values.count,
        .value_count = (uint8_t)arguments.count,
        .has_result = line->has_result,
    };
    for (size_t i = 0; i < arguments.count; i++)
        if (!vrs_array_push(&process->values, arguments.values[i]))
            return false;
    return !call.function || vrs_array_push(&process->calls, call);
}

/* An operation has its kernel's name, or one of the runtime's. 0 for one that does no work. */
static vrs_activity_kind kind_of(const char *name, bool *is_kernel_name)
{
    static const struct {
        const char *names;
        vrs_activity_kind kind;
    } kinds[] = {
        {"KernelExecution Task hcCommandKernel", VRS_ACTIVITY_KERNEL},
        {"CopyHostToDevice CopyDeviceToHost CopyDeviceToDevice CopyHostToDevice2D "
         "CopyDeviceToHost2D CopyDeviceToDevice2D CopyImage CopyImageToBuffer CopyBufferToImage "
         "hcMemcpyHostToDevice hcMemcpyDeviceToHost hcMemcpyDeviceToDevice hcMemcpyHostToHost",
         VRS_ACTIVITY_COPY},
        {"FillBuffer FillImage", VRS_ACTIVITY_MEMSET},
        {"Marker InternalMarker Barrier StreamWait StreamWrite hcCommandMarker", 0},
    };
    *is_kernel_name = false;
    for (size_t i = 0; i < VRS_COUNT(kinds); i++)
        if (vrs_is_among(name, strlen(name), kinds[i].names))
            return kinds[i].kind;
    *is_kernel_name = true;
    return VRS_ACTIVITY_KERNEL;
}

static bool add_work(struct vrs_roctracer_process *process, const struct vrs_roctracer_line *line)
{
    struct vrs_traced_work work = {VRS_ACTIVITY_COPY, .start_ns = line->start_ns, line->end_ns,
                                   NO_AGENT};
    if (line->kind == VRS_ROCTRACER_OPERATION) {
        bool is_kernel_name;
        process->has_hip_work = true;
        work.kind = kind_of(line->name, &is_kernel_name);
        work.agent = line->agent;
        work.queue = line->queue;
        work.id = line->id;
        if (is_kernel_name)
            work.name = vrs_build_name(process->builder, line->name, strlen(line->name));
        else
            work.direction = vrs_rocm_direction(line->name);
    }
    return !work.kind || vrs_array_push(&process->work, work);
}

static vrs_status add_range(struct vrs_builder *builder, const struct vrs_roctracer_line *line)
{
    enum {
        MARK,
        PUSH,
        POP,
        START,
        STOP
    };
    uint64_t operation = line->roctx_operation;
    if (operation == MARK || operation > STOP)
        return VRS_OK;
    bool begins = operation == PUSH || operation == START;
    vrs_event event = {begins ? VRS_EVENT_RANGE_BEGIN : VRS_EVENT_RANGE_END, line->start_ns,
                       line->thread, begins ? line->name : NULL};
    event.range.range = operation >= START ? line->id + 1 : 0;
    return vrs_build_event(builder, &event);
}

vrs_status vrs_roctracer_add(struct vrs_roctracer_process *process,
                             const struct vrs_roctracer_line *line)
{
    if (line->kind == VRS_ROCTRACER_ROCTX)
        return add_range(process->builder, line);
    if (line->kind == VRS_ROCTRACER_CALL && strcmp(line->name, "MARK") == 0)
        return VRS_OK;
    return (line->kind == VRS_ROCTRACER_CALL ? add_call : add_work)(process, line)
               ? VRS_OK
               : vrs_out_of_memory();
}

/* Gives the function's name. */
static const char *recall(const struct vrs_roctracer_process *process,
                          const struct vrs_traced_call *call, struct vrs_rocm_arguments *out)
{
    const vrs_function_info *function = vrs_trace_function(process->builder->trace, call->function);
    out->count = call->value_count;
    memcpy(out->parameters, function->parameters, strlen(function->parameters) + 1);
    for (size_t i = 0; i < VRS_CALL_MAX_ARGS; i++)
        out->values[i] = i < out->count ? process->values.items[call->first_value + i] : 0;
    return function->name;
}

static int by_moment(const void *a, const void *b)
{
    const struct vrs_traced_call *left = a, *right = b;
    return vrs_order(left->moment_ns, right->moment_ns)
               ?: vrs_order(left->first_value, right->first_value);
}

static bool tie_work_to_calls(struct vrs_roctracer_process *process)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map calls = {0};
    vrs_array_each(call, &process->calls)
        if (call->id && !call->has_result && !vrs_map_get(&calls, call->id, 0) &&
            !vrs_map_put(&calls, call->id, 0, (uintptr_t)call))
            return false;
    vrs_array_each(work, &process->work)
        if ((work->call = vrs_map_get_pointer(&calls, work->id, 0)))
            work->call->has_work = true;
    return true;
}

static vrs_status build_calls(struct vrs_roctracer_process *process, struct vrs_hip_memory *memory)
{
    vrs_array_each(call, &process->calls) {
        struct vrs_rocm_arguments arguments;
        const char *function = recall(process, call, &arguments);
        vrs_event event = {VRS_EVENT_CALL, call->end_ns, call->thread,
                           .call = {call->function, call->start_ns, call->id, (int64_t)call->result,
                                    .stream = call->stream}};
        event.call.flags =
            (call->has_result ? 0 : VRS_CALL_NO_RESULT) | (call->has_work ? VRS_CALL_LAUNCHED : 0);
        memcpy(event.call.args, arguments.values, sizeof arguments.values);
        call->device = (int32_t)vrs_hip_current_device(memory, call->thread);
        vrs_status status = vrs_hip_memory_apply(memory, &event, function, &arguments)
                                ?: vrs_build_event(process->builder, &event);
        if (status)
            return status;
    }
    return VRS_OK;
}

/* Work names its device by agent, and CPUs are agents too. The device that was current when an
 * agent was given work, best a kernel, is its ordinal. `out` stays empty if that contradicts
 * itself. */
static bool learn_ordinals(const struct vrs_roctracer_process *process, struct vrs_map *out)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map taken = {0};
    for (int pass = 0; pass < 2; pass++)
        vrs_array_each(work, &process->work) {
            if (!work->call || vrs_map_get(out, work->agent, 0) ||
                (!pass && work->kind != VRS_ACTIVITY_KERNEL))
                continue;
            uint64_t ordinal = (uint64_t)work->call->device;
            if (vrs_map_get(&taken, ordinal, 0)) {
                vrs_map_deinit(out);
                *out = (struct vrs_map){0};
                return true;
            }
            if (!vrs_map_put(&taken, ordinal, 0, 1) ||
                !vrs_map_put(out, work->agent, 0, ordinal + 1))
                return false;
        }
    return true;
}

static void describe_by_call(const struct vrs_roctracer_process *process,
                             const struct vrs_traced_call *call, vrs_event *event)
{
    struct vrs_rocm_arguments arguments;
    const char *function = recall(process, call, &arguments);
    vrs_activity_event *work = &event->activity;
    event->time_ns = vrs_max(event->time_ns, call->end_ns);
    work->stream = call->stream;
    if (work->kind == VRS_ACTIVITY_KERNEL) {
        if (!work->name && vrs_ends_with(arguments.parameters, ",kernel:s"))
            work->name = arguments.values[arguments.count - 1];
        return;
    }
    work->name = vrs_build_name(process->builder, function, strlen(function));
    vrs_rocm_describe_transfer(function, &arguments, work);
    if (vrs_rocm_direction(function) == VRS_DIRECTION_BETWEEN_DEVICES)
        work->direction = VRS_DIRECTION_BETWEEN_DEVICES;
}

static vrs_status build_work(struct vrs_roctracer_process *process, uint64_t cpu_agents)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map ordinals = {0};
    if (!learn_ordinals(process, &ordinals))
        return vrs_out_of_memory();
    const struct vrs_traced_call *latest = NULL;
    vrs_array_each(work, &process->work) {
        if (work->agent == NO_AGENT && process->has_hip_work) /* HSA's view of HIP's copies */
            continue;
        uint64_t learnt = vrs_map_get(&ordinals, work->agent, 0);
        uint64_t ordinal = learnt ? learnt - 1
                           : work->agent >= cpu_agents && work->agent != NO_AGENT
                               ? work->agent - cpu_agents
                               : work->agent;
        vrs_event event = {VRS_EVENT_ACTIVITY, work->end_ns};
        event.activity = (vrs_activity_event){
            work->kind,
            vrs_build_device(process->builder, VRS_ROCM_RUNTIME, (int64_t)ordinal),
            work->start_ns,
            work->end_ns,
            work->name,
            work->id,
            .stream = work->queue,
            .direction = work->direction};
        if (work->call)
            describe_by_call(process, work->call, &event);
        if (work->call == latest) /* a call that the runtime split moves its bytes once */
            event.activity.bytes = 0;
        latest = work->call;
        vrs_status status = vrs_build_event(process->builder, &event);
        if (status)
            return status;
    }
    return VRS_OK;
}

static void describe_gaps(const struct vrs_roctracer_process *process,
                          const struct vrs_hip_memory *memory)
{
    vrs_trace *trace = process->builder->trace;
    if (!process->has_hip_work)
        trace->process.flags |=
            VRS_PROCESS_NO_KERNELS | (process->work.count ? 0 : VRS_PROCESS_NO_COPIES);
    if (!memory->allocations)
        vrs_trace_warn(trace,
                       "Allocations come from calls such as hipMalloc, and the trace has none. "
                       "`rocprof --hip-trace` writes them to hip_api_trace.txt.");
    if (memory->arrays)
        vrs_trace_warn(trace, "Memory leaves out %s: the trace does not give their sizes.",
                       THINGS(memory->arrays, "HIP array"));
    vrs_rocm_warn_of_frees(process->builder, memory->unknown_frees);
}

vrs_status vrs_roctracer_finish(struct vrs_roctracer_process *process, uint64_t cpu_agents)
{
    VRS_SCOPED(vrs_hip_memory_deinit) struct vrs_hip_memory memory = {process->builder};
    process->builder->clock = VRS_CLOCK_BOOT;
    vrs_array_sort(&process->calls, by_moment);
    if (!tie_work_to_calls(process))
        return vrs_out_of_memory();
    vrs_status status = build_calls(process, &memory) ?: build_work(process, cpu_agents);
    describe_gaps(process, &memory);
    return status;
}

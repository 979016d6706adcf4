#include "commands.h"

#include "failures.h"

#include <time.h>

enum {
    EXIT_POLL_NS = 200 * 1000,
    EXIT_POLLS = 1000,
};

struct pending {
    vrs_activity_event work;
    struct device *device;
    uint64_t call_start_ns, call_end_ns;
};

static _Atomic uint64_t launched_count, finished_count, awaited_count;

/*
 * Devices have their own clocks, and clGetDeviceAndHostTimer is optional. But a command is queued
 * while its call runs, so each one bounds the offset between the clocks from both sides. The offset
 * moves only as far as those bounds force it to, which also follows drift.
 */
static int64_t clock_offset(const struct pending *pending, cl_ulong queued)
{
    int64_t lowest = (int64_t)(pending->call_start_ns - queued);
    int64_t highest = (int64_t)(pending->call_end_ns - queued);
    int64_t offset = pending->device->clock_offset_ns;
    offset = offset < lowest ? lowest : offset > highest ? highest : offset;
    pending->device->clock_offset_ns = offset;
    return offset;
}

static void finish(struct pending *pending)
{
    vrs_record(VRS_EVENT_ACTIVITY, &pending->work, sizeof pending->work);
    free(pending);
    finished_count++;
}

static void CL_CALLBACK on_completion(cl_event event, cl_int status, void *argument)
{
    KEEP_ERRNO;
    struct pending *pending = argument;
    cl_ulong start = QUERY(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START);
    cl_ulong end = QUERY(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END);
    cl_ulong queued = QUERY(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_QUEUED);
    if (status == CL_COMPLETE && queued && start >= queued && end >= start) {
        uint64_t offset = (uint64_t)clock_offset(pending, queued);
        pending->work.start_ns = start + offset;
        pending->work.end_ns = end + offset;
    }
    finish(pending);
}

/* The driver keeps an event until its callbacks have run, so ours can be released at once. */
static void follow(const struct command *command, struct device *device, uint64_t call_end_ns)
{
    struct pending *pending = malloc(sizeof *pending);
    if (!pending) {
        note_lost(VRS_EVENT_ACTIVITY);
        return;
    }
    *pending = (struct pending){command->work, device, command->call.start_ns, call_end_ns};
    pending->work.device = device->id;
    pending->work.call = command->call.call;
    pending->work.stack = command->call.stack;
    pending->work.stream = command->call.stream;
    pending->work.name = pending->work.name ?: vrs_define_name(command->function->name);
    launched_count++;
    if (next.clSetEventCallback(*command->event, CL_COMPLETE, on_completion, pending) != CL_SUCCESS)
        finish(pending);
}

static vrs_id function_id(struct function *function)
{
    if (!function->id)
        function->id = vrs_define_function(&(vrs_function_info){
            sizeof(vrs_function_info), RUNTIME_NAME, function->name, function->parameters});
    return function->id;
}

void note_call(struct function *function, vrs_call_event *call)
{
    if (memory_only)
        return;
    KEEP_ERRNO;
    call->function = function_id(function);
    call->call = vrs_next_call_id();
    if (call->result != CL_SUCCESS)
        call->flags |= VRS_CALL_FAILED;
    if (call->flags & VRS_CALL_FAILED && !call->stack)
        call->stack = vrs_capture_stack();
    vrs_record(VRS_EVENT_CALL, call, sizeof *call);
}

static void await(uint64_t count)
{
    uint64_t known = awaited_count; /* another thread may have waited for more */
    while (known < count && !atomic_compare_exchange_weak(&awaited_count, &known, count))
        continue;
}

void note_completion_seen(void)
{
    await(launched_count);
}

cl_event *command_begin(struct command *command, cl_event *event)
{
    if (memory_only)
        return event;
    command->event = event ?: command->work.kind ? &command->own_event : NULL;
    command->launched_before = launched_count;
    command->call.start_ns = vrs_now_ns();
    return command->event;
}

cl_int command_end(struct command *command, cl_int result)
{
    KEEP_ERRNO;
    /* Some drivers take a buffer's memory only at its first use, and this is how they run out. */
    bool ran_out = result == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    bool has_launched = result == CL_SUCCESS && command->work.kind && !memory_only;
    uint64_t end_ns = has_launched ? vrs_now_ns() : 0;
    struct device *device =
        (ran_out || has_launched) && command->queue ? device_of_queue(command->queue) : NULL;
    if (ran_out && device)
        note_failure(device, device->buffer_heap, 0, result);
    if (memory_only)
        return result;

    vrs_call_event *call = &command->call;
    call->result = result;
    call->stack = vrs_capture_stack();
    call->stream = WORD(command->queue);
    call->flags = has_launched ? VRS_CALL_LAUNCHED : 0;
    note_call(command->function, call);

    if (has_launched && device)
        follow(command, device, end_ns);
    if (has_launched && command->own_event)
        next.clReleaseEvent(command->own_event);
    if (command->waits && result == CL_SUCCESS)
        await(command->launched_before + (has_launched && device));
    return result;
}

void await_finished_commands(void)
{
    for (int polls = 0; finished_count < awaited_count && polls < EXIT_POLLS; polls++)
        nanosleep(&(struct timespec){.tv_nsec = EXIT_POLL_NS}, NULL);
}

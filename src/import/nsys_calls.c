/* Nsight Systems' runtime and driver calls, their backtraces and their failures. */
#include "import/nsys.h"

#include <ctype.h>

enum {
    BACKTRACE_CLASS = 67, /* a second row for a call, which only carries its backtrace */
    OUT_OF_MEMORY = 2,    /* in the runtime and the driver alike */
    VERSION_DIGITS = 4,   /* "_v3020" is a version of CUDA, but "_v2" is part of the name */
    FRAME_COST_BYTES = 64,
};

/* ---- Backtraces ----------------------------------------------------------------------------- */

struct frame_row {
    int64_t chain, depth, symbol, module, is_unresolved, address;
};

struct chains {
    VRS_ARRAY(struct frame_row) frames;
    struct vrs_map starts; /* chain -> its first frame, from 1 */
    struct vrs_map stacks; /* (process, chain) -> stack + 1 */
};

static void chains_deinit(struct chains *chains)
{
    vrs_array_deinit(&chains->frames);
    vrs_map_deinit(&chains->starts);
    vrs_map_deinit(&chains->stacks);
}

static int by_chain_then_depth(const void *a, const void *b)
{
    const struct frame_row *left = a, *right = b;
    return vrs_order((uint64_t)left->chain, (uint64_t)right->chain)
               ?: vrs_order((uint64_t)left->depth, (uint64_t)right->depth);
}

static void read_chains(struct vrs_database *database, struct chains *chains)
{
    struct frame_row row;
    vrs_each_row(database, "CUDA_CALLCHAINS", VRS_NEEDED("id", row.chain),
                 VRS_NEEDED("stackDepth", row.depth), VRS_NUMBER("symbol", row.symbol, -1),
                 VRS_NUMBER("module", row.module, -1),
                 VRS_NUMBER("unresolved", row.is_unresolved, 0),
                 VRS_NUMBER("originalIP", row.address, 0))
        vrs_database_check_memory(database, vrs_array_push(&chains->frames, row));
    vrs_array_sort(&chains->frames, by_chain_then_depth);
    for (size_t i = chains->frames.count; i > 0; i--)
        vrs_database_check_memory(
            database,
            vrs_map_put(&chains->starts, (uint64_t)chains->frames.items[i - 1].chain, 0, i));
}

static bool is_runtime(const char *module)
{
    static const char *const prefixes[] = {"libcuda.so", "libcudart", "libcupti",
                                           "libToolsInjection"};
    for (size_t i = 0; i < VRS_COUNT(prefixes); i++)
        if (vrs_starts_with(vrs_file_name(module), prefixes[i]))
            return true;
    return false;
}

static vrs_frame frame_of(struct vrs_profile *profile, const struct frame_row *row)
{
    const char *symbol = vrs_profile_string(profile, row->symbol);
    const char *module = vrs_profile_string(profile, row->module);
    vrs_frame frame = {
        .function = !row->is_unresolved && vrs_profile_measure(profile, symbol) ? symbol : NULL,
        .module = vrs_profile_measure(profile, module) ? module : NULL,
    };
    /* The export has no load addresses, so this is worth showing only in place of a name. */
    frame.offset = frame.function ? 0 : (uint64_t)row->address;
    if (frame.module && vrs_ends_with(module, ".py"))
        return (vrs_frame){frame.function, .file = module, .flags = VRS_FRAME_SCRIPT};
    frame.flags = frame.module && is_runtime(module) ? VRS_FRAME_RUNTIME : 0;
    return frame;
}

static vrs_id stack_of(struct vrs_profile *profile, struct chains *chains,
                       struct vrs_profiled *process, int64_t chain)
{
    struct vrs_database *database = &profile->database;
    size_t start = vrs_map_get(&chains->starts, (uint64_t)chain, 0);
    uint64_t known = vrs_map_get(&chains->stacks, (uintptr_t)process, (uint64_t)chain);
    if (known || !start)
        return vrs_excess(known, 1);

    VRS_AUTO_ARRAY(vrs_id) frames = {0};
    vrs_stack_end end = VRS_STACK_WHOLE;
    for (size_t i = start - 1; i < chains->frames.count && chains->frames.items[i].chain == chain &&
                               vrs_database_spend(database, FRAME_COST_BYTES);
         i++) {
        const char *symbol = vrs_profile_string(profile, chains->frames.items[i].symbol);
        if (vrs_same_text(symbol, "[Max depth]")) {
            end = VRS_STACK_TOO_DEEP;
        } else if (vrs_same_text(symbol, "[Broken backtraces]")) {
            end = VRS_STACK_UNWALKABLE;
        } else {
            vrs_frame frame = frame_of(profile, &chains->frames.items[i]);
            vrs_id id = vrs_build_frame(process->builder, &frame);
            vrs_database_check_memory(database, id && vrs_array_push(&frames, id));
        }
    }
    vrs_id stack = vrs_build_stack(process->builder, frames.items, frames.count, end);
    vrs_database_check_memory(
        database, vrs_map_put(&chains->stacks, (uintptr_t)process, (uint64_t)chain, stack + 1));
    return stack;
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static const char *without_version(struct vrs_profile *profile, struct vrs_map *known, int64_t id)
{
    const char *name = vrs_map_get_pointer(known, (uint64_t)id, 0);
    if (name)
        return name;
    name = vrs_profile_string(profile, id) ?: "(unnamed)";
    size_t length = vrs_profile_measure(profile, name), stem = length;
    while (stem && isdigit((uint8_t)name[stem - 1]))
        stem--;
    if (length - stem >= VERSION_DIGITS && stem > 2 && vrs_starts_with(name + stem - 2, "_v"))
        name = vrs_arena_substring(&profile->database.arena, name, stem - 2);
    vrs_database_check_memory(&profile->database,
                              name && vrs_map_put(known, (uint64_t)id, 0, (uintptr_t)name));
    return name ?: "";
}

void vrs_nsys_read_calls(struct vrs_nsys *nsys)
{
    struct vrs_profile *profile = &nsys->profile;
    VRS_SCOPED(chains_deinit) struct chains chains = {0};
    VRS_SCOPED(vrs_map_deinit) struct vrs_map names = {0};
    VRS_AUTO_ARRAY(struct vrs_profiled_call) backtraces = {0};
    read_chains(&profile->database, &chains);

    int64_t start_ns, end_ns, class, thread, id, name, result, chain;
    vrs_each_row(&profile->database, "CUPTI_ACTIVITY_KIND_RUNTIME", VRS_NEEDED("start", start_ns),
                 VRS_NEEDED("end", end_ns), VRS_NUMBER("eventClass", class, 0),
                 VRS_NUMBER("globalTid", thread, -1), VRS_NUMBER("correlationId", id, 0),
                 VRS_NUMBER("nameId", name, -1), VRS_NUMBER("returnValue", result, INT64_MIN),
                 VRS_NUMBER("callchainId", chain, -1)) {
        struct vrs_profiled *process = vrs_nsys_process(nsys, thread);
        if (!process)
            break;
        struct vrs_profiled_call call = {
            .process = process,
            .function = without_version(profile, &names, name),
            .id = (uint64_t)id,
            .thread = vrs_nsys_thread(thread),
            .start_ns = vrs_nsys_time(nsys, start_ns),
            .end_ns = vrs_nsys_time(nsys, end_ns),
            .result = result,
            .stack = stack_of(profile, &chains, process, chain),
        };
        if (class == BACKTRACE_CLASS)
            vrs_database_check_memory(&profile->database, vrs_array_push(&backtraces, call));
        else
            vrs_profile_add_call(profile, call);
    }

    vrs_array_each(backtrace, &backtraces) {
        struct vrs_profiled_call *call =
            vrs_profile_find_call(profile, backtrace->process, (int64_t)backtrace->id);
        if (call)
            call->stack = call->stack ?: backtrace->stack;
        else
            vrs_profile_add_call(profile, *backtrace);
    }
}

/* cudaGetLastError and its like only repeat another call's error. */
static bool is_refusal(const struct vrs_profiled_call *call)
{
    return call->result == OUT_OF_MEMORY && !strstr(call->function, "LastError");
}

static void add_failure(struct vrs_profile *profile, const struct vrs_profiled_call *call,
                        vrs_id device)
{
    struct vrs_profiled *process = call->process;
    const char *function = call->function;
    if (!process->has_memory) {
        vrs_trace_warn(process->builder->trace, "A CUDA call ran out of memory.");
        return;
    }
    vrs_space space = strstr(function, "Host")      ? VRS_SPACE_PINNED
                      : strstr(function, "Managed") ? VRS_SPACE_MANAGED
                                                    : VRS_SPACE_DEVICE;
    const char *error = vrs_starts_with(function, "cuda") ? "cudaErrorMemoryAllocation"
                                                          : "CUDA_ERROR_OUT_OF_MEMORY";
    vrs_event event = {VRS_EVENT_FAILURE, call->end_ns, call->thread,
                       .failure = {.heap = vrs_nsys_driver_heap(process, space, device, 0),
                                   .stack = call->stack,
                                   .error_name = vrs_profile_name(profile, process, error)}};
    vrs_profile_add_event(profile, process, &event);
}

/* A table is left out both when it would be empty and when it was not asked for. The calls tell
 * which. */
static void note_what_is_missing(const struct vrs_profiled_call *call)
{
    struct vrs_profiled *process = call->process;
    vrs_trace *trace = process->builder->trace;
    if (call->result != 0)
        return;
    if (!process->has_kernels && strstr(call->function, "Launch") &&
        !strstr(call->function, "HostFunc"))
        trace->process.flags |= VRS_PROCESS_NO_KERNELS;
    if (!process->has_copies &&
        (strstr(call->function, "Memcpy") || strstr(call->function, "Memset")) &&
        !strstr(call->function, "Graph"))
        trace->process.flags |= VRS_PROCESS_NO_COPIES;
}

/* A call with no work or memory event names no device, so its thread's latest one stands in. */
static vrs_id device_of(struct vrs_profile *profile, struct vrs_map *latest,
                        const struct vrs_profiled_call *call)
{
    uint64_t process = (uintptr_t)call->process;
    if (call->device)
        vrs_database_check_memory(&profile->database,
                                  vrs_map_put(latest, process, call->thread, call->device));
    const vrs_trace *trace = call->process->builder->trace;
    bool has_one_device = vrs_trace_device(trace, 1) && !vrs_trace_device(trace, 2);
    return has_one_device ? 1 : vrs_map_get(latest, process, call->thread);
}

void vrs_nsys_add_calls(struct vrs_nsys *nsys)
{
    struct vrs_profile *profile = &nsys->profile;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map latest_devices = {0};
    vrs_array_each(call, &profile->calls) {
        vrs_profile_measure(profile, call->function);
        if (profile->database.status)
            return;
        vrs_event event = vrs_profile_call_event(call);
        event.call.function =
            vrs_build_function(call->process->builder, VRS_NSYS_RUNTIME, call->function, "");
        if (call->result == INT64_MIN) {
            event.call.result = 0;
            event.call.flags |= VRS_CALL_NO_RESULT;
        } else if (call->result) {
            event.call.flags |= VRS_CALL_FAILED;
        }
        vrs_id device = device_of(profile, &latest_devices, call);
        if (is_refusal(call))
            add_failure(profile, call, device);
        vrs_profile_add_event(profile, call->process, &event);
        note_what_is_missing(call);
    }
}

/* A rocpd run's regions: API calls with their arguments, and ROCTx ranges. */
#include "import/rocm.h"
#include "import/rocpd.h"

/* rocprofv3 names its categories as in "HIP_RUNTIME_API_EXT" and "MARKER_CORE_RANGE_API", and
 * rocprofiler-systems as in "rocm_hip_api" and "rocm_marker_api". */
static bool is_call(const char *category)
{
    return !category || (strcasestr(category, "_API") && !strcasestr(category, "MARKER"));
}

static bool is_range(const char *category)
{
    return strcasestr(category, "MARKER") && !strstr(category, "_CONTROL_") &&
           !strstr(category, "_NAME_");
}

void vrs_rocpd_read_regions(struct vrs_rocpd *run)
{
    struct vrs_profile *profile = run->profile;
    struct vrs_rocpd_row row;
    int64_t name_id;
    vrs_each_row(&profile->database, vrs_rocpd_table(run, "region"), VRS_ROCPD_COLUMNS(row),
                 VRS_NUMBER("name_id", name_id, -1)) {
        struct vrs_profiled *process = vrs_rocpd_process(run, row.process);
        const struct vrs_rocpd_event *event = vrs_rocpd_event(run, row.event);
        const char *name = vrs_profile_string(profile, name_id) ?: "(unnamed)";
        uint64_t thread = vrs_rocpd_thread(run, row.thread);
        uint64_t start_ns = vrs_rocpd_time(row.start_ns), end_ns = vrs_rocpd_time(row.end_ns);
        vrs_profile_measure(profile, event->category);
        if (!process)
            break;
        if (is_call(event->category))
            vrs_profile_add_call(
                profile, (struct vrs_profiled_call){process, name, (uint64_t)event->call, thread,
                                                    start_ns, end_ns, .details = row.event});
        else if (is_range(event->category) && !vrs_starts_with(name, "roctxMark") &&
                 strcmp(name, "roctxGetThreadId") != 0)
            vrs_profile_keep_range(profile,
                                   (struct vrs_profiled_range){process, event->message ?: name,
                                                               thread, start_ns, end_ns});
    }
}

struct argument_row {
    int64_t event, position;
    const char *type, *name, *value;
};

struct call_reader {
    struct vrs_profile *profile;
    VRS_ARRAY(struct argument_row) rows;
    struct vrs_map starts;     /* event -> its first row, from 1 */
    struct vrs_map registered; /* (process, a kernel's host function) -> its name */
};

static void reader_deinit(struct call_reader *reader)
{
    vrs_array_deinit(&reader->rows);
    vrs_map_deinit(&reader->starts);
    vrs_map_deinit(&reader->registered);
}

static int by_event_then_position(const void *a, const void *b)
{
    const struct argument_row *left = a, *right = b;
    return vrs_order((uint64_t)left->event, (uint64_t)right->event)
               ?: vrs_order((uint64_t)left->position, (uint64_t)right->position);
}

static void read_arguments(struct vrs_rocpd *run, struct call_reader *reader)
{
    struct vrs_database *database = &run->profile->database;
    struct argument_row row;
    vrs_each_row(database, vrs_rocpd_table(run, "arg"), VRS_NEEDED("event_id", row.event),
                 VRS_NUMBER("position", row.position, 0), VRS_TEXT("type", row.type),
                 VRS_TEXT("name", row.name), VRS_TEXT("value", row.value)) {
        row.type = vrs_database_keep(database, row.type);
        row.name = vrs_database_keep(database, row.name) ?: "";
        row.value = vrs_database_keep(database, row.value) ?: "";
        vrs_database_check_memory(database, vrs_array_push(&reader->rows, row));
    }
    vrs_array_sort(&reader->rows, by_event_then_position);
    for (size_t i = reader->rows.count; i > 0; i--)
        vrs_database_check_memory(
            database,
            vrs_map_put(&reader->starts, (uint64_t)reader->rows.items[i - 1].event, 0, i));
}

/* Gives the argument "deviceName", by which a kernel is registered; NULL if there is none. */
static const char *gather_arguments(struct call_reader *reader,
                                    const struct vrs_profiled_call *call,
                                    struct vrs_rocm_arguments *out)
{
    const char *device_name = NULL;
    size_t start = vrs_map_get(&reader->starts, (uint64_t)call->details, 0);
    for (size_t i = 0; start && i < VRS_CALL_MAX_ARGS && start + i <= reader->rows.count; i++) {
        const struct argument_row *row = &reader->rows.items[start + i - 1];
        if (row->event != call->details)
            break;
        vrs_profile_measure(reader->profile, row->type);
        vrs_profile_measure(reader->profile, row->name);
        vrs_profile_measure(reader->profile, row->value);
        vrs_rocm_add_argument(out, call->process->builder, row->type, row->name, row->value);
        device_name = strcmp(row->name, "deviceName") == 0 ? row->value : device_name;
    }
    return device_name;
}

/* From its dispatch; or, if those were not traced, from when its function was registered. */
static const char *kernel_of(const struct call_reader *reader, const struct vrs_profiled_call *call,
                             const struct vrs_rocm_arguments *arguments)
{
    if (!strstr(call->function, "Launch") || strstr(call->function, "Graph"))
        return NULL;
    return vrs_trace_name(call->process->builder->trace, call->kernel)
               ?: vrs_map_get_pointer(&reader->registered, (uintptr_t)call->process,
                                      vrs_rocm_number(arguments, "function_address f"));
}

static void add_call(struct call_reader *reader, const struct vrs_profiled_call *call)
{
    struct vrs_profile *profile = reader->profile;
    struct vrs_builder *builder = call->process->builder;
    struct vrs_rocm_arguments arguments = {0};
    const char *device_name = gather_arguments(reader, call, &arguments);
    uint64_t host_function = vrs_rocm_number(&arguments, "hostFunction");
    if (device_name && host_function)
        vrs_database_check_memory(&profile->database,
                                  vrs_map_put(&reader->registered, (uintptr_t)call->process,
                                              host_function, (uintptr_t)device_name));
    const char *kernel = kernel_of(reader, call, &arguments);
    if (vrs_profile_measure(profile, kernel))
        vrs_rocm_add_text(&arguments, builder, "kernel", kernel);

    vrs_event event = vrs_profile_call_event(call);
    event.call.flags |= VRS_CALL_NO_RESULT;
    vrs_profile_measure(profile, call->function);
    vrs_rocm_describe_call(builder, call->function, &arguments, &event.call);
    event.call.stream = event.call.stream ?: call->stream;
    vrs_profile_add_event(profile, call->process, &event);
}

void vrs_rocpd_add_calls(struct vrs_rocpd *run)
{
    struct vrs_profile *profile = run->profile;
    VRS_SCOPED(reader_deinit) struct call_reader reader = {profile};
    read_arguments(run, &reader);
    for (size_t i = run->first_call; i < profile->calls.count && !profile->database.status; i++)
        add_call(&reader, &profile->calls.items[i]);
}

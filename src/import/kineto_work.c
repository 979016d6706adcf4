/* Devices, the calls to their runtime, and the work that those launched. */
#include "import/kineto_profile.h"

enum {
    MAX_DEVICES = INT8_MAX + 1
};

vrs_id vrs_kineto_device(struct vrs_kineto_profile *profile, const char *runtime, int64_t ordinal)
{
    vrs_id device = vrs_build_device(profile->builder, runtime, ordinal);
    vrs_array_each(listed, &profile->devices)
        if (device && listed->ordinal == ordinal && strcmp(runtime, profile->runtime) == 0) {
            vrs_build_device_details(profile->builder, device, listed);
            break;
        }
    return device;
}

/* On AMD, work may name its device by HSA's agent number, which counts processors and hidden GPUs
 * too. Agents are in the order of ordinals, so equally many of each can be paired. */
static void find_ordinals(const struct vrs_kineto_profile *profile, int16_t ordinals[MAX_DEVICES])
{
    bool works[MAX_DEVICES] = {0}, is_known[MAX_DEVICES] = {0}, has_memory = false;
    vrs_array_each(work, &profile->works)
        if (work->device >= 0)
            works[work->device] = true;
    vrs_array_each(change, &profile->changes)
        if (change->device_type != VRS_KINETO_CPU && change->device_id >= 0)
            has_memory = is_known[change->device_id] = true;
    for (size_t i = 0; !has_memory && i < vrs_min(profile->devices.count, MAX_DEVICES); i++)
        is_known[i] = true;

    size_t working = 0, known = 0, strangers = 0;
    for (int i = 0; i < MAX_DEVICES; i++) {
        ordinals[i] = (int16_t)i;
        working += works[i];
        known += is_known[i];
        strangers += works[i] && !is_known[i];
    }
    if (strcmp(profile->runtime, "hip") != 0 || !strangers)
        return;
    if (working != known) {
        vrs_trace_warn_aside(profile->builder->trace,
                             "Device time is listed by ROCm's agent numbers, which may differ from "
                             "PyTorch's device numbers.");
        return;
    }
    for (int agent = 0, ordinal = 0; agent < MAX_DEVICES; agent++) {
        if (!works[agent])
            continue;
        while (!is_known[ordinal])
            ordinal++;
        ordinals[agent] = (int16_t)ordinal++;
    }
}

struct dispatch {
    struct vrs_kineto_profile *profile;
    int16_t ordinals[MAX_DEVICES];
    vrs_id devices[MAX_DEVICES + 1]; /* by the file's number plus 1 */
};

static const struct vrs_kineto_arguments *arguments_of(const struct vrs_kineto_profile *profile,
                                                       const struct vrs_kineto_call *call)
{
    static const struct vrs_kineto_arguments none;
    return call->arguments ? &profile->arguments.items[call->arguments - 1] : &none;
}

/* `call` is all zeros if the file lacks it. */
static vrs_status build_activity(struct dispatch *dispatch, const struct vrs_kineto_work *work,
                                 const struct vrs_kineto_call *call)
{
    struct vrs_kineto_profile *profile = dispatch->profile;
    vrs_id *device = &dispatch->devices[work->device + 1];
    if (!*device)
        *device = vrs_kineto_device(profile, profile->runtime,
                                    work->device < 0 ? -1 : dispatch->ordinals[work->device]);
    const struct vrs_kineto_arguments *arguments = arguments_of(profile, call);
    vrs_event event = {VRS_EVENT_ACTIVITY, vrs_max(work->end_ns, call->end_ns),
                       .activity = {work->kind, *device, work->start_ns, work->end_ns, work->name,
                                    work->correlation, call->stack, work->stream,
                                    work->bytes ?: arguments->bytes, work->direction,
                                    arguments->source, arguments->destination, work->source_kind,
                                    work->destination_kind}};
    return vrs_build_event(profile->builder, &event);
}

/* `launched` is the first of its work, or NULL. */
static vrs_status build_call(struct vrs_kineto_profile *profile, const struct vrs_kineto_call *call,
                             uint64_t id, const struct vrs_kineto_work *launched)
{
    vrs_event event = {VRS_EVENT_CALL, call->end_ns, profile->threads.items[call->place.thread],
                       .call = {call->function, call->place.time_ns, id, .stack = call->stack,
                                .stream = launched ? launched->stream : 0,
                                .flags = VRS_CALL_NO_RESULT | (launched ? VRS_CALL_LAUNCHED : 0)}};
    const struct vrs_kineto_arguments *arguments = arguments_of(profile, call);
    memcpy(event.call.args, arguments->listed, sizeof arguments->listed);
    return vrs_build_event(profile->builder, &event);
}

static int calls_by_correlation(const void *a, const void *b)
{
    const struct vrs_kineto_call *left = a, *right = b;
    return vrs_order(left->correlation, right->correlation) ?: vrs_kineto_by_place(a, b);
}

static int works_by_correlation(const void *a, const void *b)
{
    const struct vrs_kineto_work *left = a, *right = b;
    return vrs_order(left->correlation, right->correlation)
               ?: vrs_order(left->start_ns, right->start_ns);
}

/* A graph's launch shares its correlation with all of the graph's work, and a runtime call may
 * share its own with the driver calls inside it. */
vrs_status vrs_kineto_build_work(struct vrs_kineto_profile *profile)
{
    struct dispatch dispatch = {profile};
    find_ordinals(profile, dispatch.ordinals);
    vrs_array_sort(&profile->calls, calls_by_correlation);
    vrs_array_sort(&profile->works, works_by_correlation);

    static const struct vrs_kineto_call no_call;
    const struct vrs_kineto_call *launcher = &no_call;
    vrs_status status = VRS_OK;
    for (size_t calls = 0, works = 0; status == VRS_OK;) {
        const struct vrs_kineto_call *call =
            calls < profile->calls.count ? &profile->calls.items[calls] : NULL;
        const struct vrs_kineto_work *work =
            works < profile->works.count ? &profile->works.items[works] : NULL;
        if (call && (!work || call->correlation <= work->correlation)) {
            uint64_t id = call->correlation == launcher->correlation ? 0 : call->correlation;
            launcher = id ? call : launcher;
            status =
                build_call(profile, call, id, id && work && work->correlation == id ? work : NULL);
            calls++;
        } else if (work) {
            status = build_activity(
                &dispatch, work, work->correlation == launcher->correlation ? launcher : &no_call);
            works++;
        } else {
            break;
        }
    }
    return status;
}

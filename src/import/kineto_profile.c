#include "import/kineto_profile.h"

#define LATEST_NS (INT64_C(1) << 62)
#define LARGEST_BYTES (INT64_C(1) << 62)

enum role {
    IGNORED,
    OPERATOR,
    PYTHON,
    ANNOTATION,
    CALL,
    KERNEL,
    COPY,
    MEMSET,
    CHANGE,
    FAILURE,
};

/* Capitals mark the names that were used until 2022. */
static const struct category {
    const char *name;
    enum role role;
    const char *runtime;
} categories[] = {
    {"python_function", PYTHON},
    {"cpu_op", OPERATOR},
    {"cuda_runtime", CALL},
    {"kernel", KERNEL},
    {"cuda_driver", CALL},
    {"gpu_memcpy", COPY},
    {"gpu_memset", MEMSET},
    {"user_annotation", ANNOTATION},
    {"xpu_runtime", CALL, "xpu"},
    {"xpu_driver", CALL, "xpu"},
    {"mtia_runtime", CALL, "mtia"},
    {"privateuse1_runtime", CALL, "privateuse1"},
    {"privateuse1_driver", CALL, "privateuse1"},
    {"Operator", OPERATOR},
    {"Runtime", CALL},
    {"Kernel", KERNEL},
    {"Memcpy", COPY},
    {"Memset", MEMSET},
};

/* Annotations that were filed as operators before they had a category. */
static const char *const old_annotations[] = {"ProfilerStep#", "Optimizer.",
                                              "enumerate(DataLoader)"};

/* A is a CUDA array, and P a peer. */
static const struct {
    vrs_direction direction;
    const char *marks[5];
} directions[] = {
    {VRS_DIRECTION_HOST_TO_DEVICE, {"HtoD", "HtoA", "H2D", "HostToDevice"}},
    {VRS_DIRECTION_DEVICE_TO_HOST, {"DtoH", "AtoH", "D2H", "DeviceToHost"}},
    {VRS_DIRECTION_WITHIN_DEVICE, {"DtoD", "toA", "AtoD", "D2D", "DeviceToDevice"}},
    {VRS_DIRECTION_BETWEEN_DEVICES, {"PtoP", "P2P"}},
    {VRS_DIRECTION_WITHIN_HOST, {"HtoH", "H2H", "HostToHost"}},
};

/* An event on its way into the profile. */
struct reading {
    struct vrs_kineto_profile *profile;
    struct vrs_scanner *scanner;
    const struct vrs_kineto_event *event;
    uint64_t start_ns, end_ns;
};

void vrs_kineto_profile_deinit(struct vrs_kineto_profile *profile)
{
    vrs_array_deinit(&profile->labels);
    vrs_array_deinit(&profile->scopes);
    vrs_array_deinit(&profile->ranges);
    vrs_array_deinit(&profile->calls);
    vrs_array_deinit(&profile->arguments);
    vrs_array_deinit(&profile->works);
    vrs_array_deinit(&profile->changes);
    vrs_array_deinit(&profile->threads);
    vrs_array_deinit(&profile->devices);
    vrs_map_deinit(&profile->label_ids);
    vrs_map_deinit(&profile->thread_ids);
    vrs_map_deinit(&profile->programs);
    vrs_arena_deinit(&profile->arena);
}

static void note(struct vrs_kineto_finding *finding, uint64_t offset)
{
    if (!finding->count++)
        finding->offset = offset;
}

static int64_t integer(const struct reading *reading, struct vrs_token token, int64_t otherwise)
{
    vrs_token_number(reading->scanner, token, 0, &otherwise);
    return otherwise;
}

static uint64_t amount(const struct reading *reading, struct vrs_token token)
{
    int64_t value = integer(reading, token, 0);
    return value < 0 ? 0 : (uint64_t)value;
}

static struct vrs_digest digest(const struct reading *reading, struct vrs_digest so_far,
                                struct vrs_token token)
{
    return vrs_digest_bytes(so_far, vrs_token_bytes(reading->scanner, token), token.length);
}

static bool name_starts_with(const struct reading *reading, const char *prefix)
{
    struct vrs_token start = reading->event->name;
    start.length = (uint32_t)vrs_min(start.length, strlen(prefix));
    return vrs_token_is(reading->scanner, start, prefix);
}

static const char *copy_text(const struct reading *reading, struct vrs_token token)
{
    return vrs_arena_string(&reading->profile->arena, vrs_token_text(reading->scanner, token));
}

/* Some versions write a thread's id with the wrong sign, and some tools write a name. */
static uint64_t thread_id(const struct reading *reading)
{
    int64_t id;
    return vrs_token_number(reading->scanner, reading->event->tid, 0, &id)
               ? (uint64_t)llabs(id)
               : (uint32_t)digest(reading, (struct vrs_digest){0}, reading->event->tid).low;
}

static struct vrs_kineto_place place_of(const struct reading *reading)
{
    struct vrs_kineto_profile *profile = reading->profile;
    int64_t pid = integer(reading, reading->event->pid, -1);
    uint64_t id = thread_id(reading), known = vrs_map_get(&profile->thread_ids, (uint64_t)pid, id);
    if (unlikely(!known)) {
        known = profile->threads.count + 1;
        profile->out_of_memory |= !vrs_array_push(&profile->threads, id) ||
                                  !vrs_map_put(&profile->thread_ids, (uint64_t)pid, id, known);
        int64_t *own_pid = &profile->builder->trace->process.pid;
        if (pid > 0 && *own_pid < 0) /* Python threads that never ran have pid 0 */
            *own_pid = pid;
        profile->has_other_processes |= pid > 0 && pid != *own_pid;
    }
    return (struct vrs_kineto_place){reading->start_ns, (uint32_t)known - 1,
                                     (uint32_t)profile->events};
}

static struct vrs_kineto_scope scope_of(const struct reading *reading, bool is_python)
{
    struct vrs_kineto_profile *profile = reading->profile;
    struct vrs_token name = reading->event->name, stack = reading->event->args.call_stack;
    struct vrs_digest key =
        digest(reading, digest(reading, (struct vrs_digest){is_python}, name), stack);
    uint64_t known = vrs_map_get(&profile->label_ids, key.low, key.high);
    if (unlikely(!known)) {
        struct vrs_kineto_label label = {copy_text(reading, name), .is_python = is_python};
        label.call_stack = stack.length ? copy_text(reading, stack) : NULL;
        known = profile->labels.count + 1;
        profile->out_of_memory |= !vrs_array_push(&profile->labels, label) ||
                                  !vrs_map_put(&profile->label_ids, key.low, key.high, known);
        profile->has_python |= is_python || stack.length;
    }
    return (struct vrs_kineto_scope){place_of(reading), reading->end_ns, (uint32_t)known - 1};
}

static void add_scope(const struct reading *reading, enum role role)
{
    struct vrs_kineto_profile *profile = reading->profile;
    /* These are half of all Python events, and the operator inside one says more. */
    if (role == PYTHON && name_starts_with(reading, "<built-in "))
        return;
    for (size_t i = 0; role == OPERATOR && i < VRS_COUNT(old_annotations); i++)
        if (name_starts_with(reading, old_annotations[i]))
            role = ANNOTATION;
    struct vrs_kineto_scope scope = scope_of(reading, role == PYTHON);
    __auto_type list = role == ANNOTATION ? &profile->ranges : &profile->scopes;
    profile->out_of_memory |= !vrs_array_push(list, scope);
}

static void add_call(const struct reading *reading)
{
    struct vrs_kineto_profile *profile = reading->profile;
    const __auto_type args = &reading->event->args;
    const struct {
        const char *parameter;
        struct vrs_token value;
    } candidates[] = {{",ptr:p", args->pointer},
                      {",dst:p", args->destination},
                      {",src:p", args->source},
                      {",size:u", args->bytes}};
    struct vrs_kineto_arguments arguments = {amount(reading, args->bytes),
                                             amount(reading, args->source),
                                             amount(reading, args->destination)};
    char parameters[32] = "", *end = parameters;
    size_t count = 0;
    for (size_t i = 0; i < VRS_COUNT(candidates); i++)
        if (candidates[i].value.kind) {
            end = stpcpy(end, candidates[i].parameter + !count);
            arguments.listed[count++] = amount(reading, candidates[i].value);
        }
    if (count)
        profile->out_of_memory |= !vrs_array_push(&profile->arguments, arguments);
    if (name_starts_with(reading, "hip"))
        profile->runtime = "hip";

    const char *name = vrs_token_text(reading->scanner, reading->event->name);
    struct vrs_kineto_call call = {
        place_of(reading),
        reading->end_ns,
        amount(reading, args->correlation),
        (uint32_t)vrs_build_function(profile->builder, profile->runtime, name, parameters),
        .arguments = count ? (uint32_t)profile->arguments.count : 0,
    };
    profile->out_of_memory |= !vrs_array_push(&profile->calls, call);
}

static vrs_direction direction_of(const char *name)
{
    for (size_t i = 0; i < VRS_COUNT(directions); i++)
        for (size_t j = 0; j < VRS_COUNT(directions[i].marks) && directions[i].marks[j]; j++)
            if (strstr(name, directions[i].marks[j]))
                return directions[i].direction;
    return VRS_DIRECTION_UNKNOWN;
}

/* A copy's name may end as "(Pageable -> Device)" does. ROCm's "Host" does not say which kind. */
static vrs_endpoint endpoint_after(const char *name, const char *mark)
{
    static const struct {
        const char *word;
        vrs_endpoint kind;
    } kinds[] = {{"Pageable", VRS_ENDPOINT_PAGEABLE},
                 {"Pinned", VRS_ENDPOINT_PINNED},
                 {"Device", VRS_ENDPOINT_DEVICE},
                 {"Array", VRS_ENDPOINT_DEVICE},
                 {"Managed", VRS_ENDPOINT_MANAGED}};
    const char *found = strstr(name, mark);
    for (size_t i = 0; found && i < VRS_COUNT(kinds); i++)
        if (vrs_starts_with(found + strlen(mark), kinds[i].word))
            return kinds[i].kind;
    return VRS_ENDPOINT_UNKNOWN;
}

static void add_work(const struct reading *reading, vrs_activity_kind kind)
{
    const struct vrs_kineto_event *event = reading->event;
    const char *name = vrs_token_text(reading->scanner, event->name);
    int64_t device = integer(reading, event->args.device, integer(reading, event->pid, -1));
    bool has_times = reading->end_ns > 1; /* CUPTI gives zeros for work that it could not time */
    struct vrs_kineto_work work = {
        .start_ns = has_times ? reading->start_ns : 0,
        .end_ns = has_times ? reading->end_ns : 0,
        .correlation = amount(reading, event->args.correlation),
        .bytes = amount(reading, event->args.bytes),
        .stream = amount(reading, event->args.stream.kind ? event->args.stream : event->tid),
        .name = (uint32_t)vrs_build_name(reading->profile->builder, name, strlen(name)),
        .device = (int16_t)(device < 0 || device > INT8_MAX ? -1 : device),
        .kind = (uint8_t)kind,
    };
    if (kind == VRS_ACTIVITY_COPY) {
        work.direction = (uint8_t)direction_of(name);
        work.source_kind = (uint8_t)endpoint_after(name, "(");
        work.destination_kind = (uint8_t)endpoint_after(name, "-> ");
    }
    reading->profile->out_of_memory |= !vrs_array_push(&reading->profile->works, work);
}

static void add_change(const struct reading *reading, bool is_failure)
{
    struct vrs_kineto_profile *profile = reading->profile;
    const __auto_type args = &reading->event->args;
    int64_t bytes = integer(reading, args->change_bytes, INT64_MAX);
    int64_t type = integer(reading, args->device_type, -1),
            id = integer(reading, args->device_id, -1);
    int64_t allocated = integer(reading, args->allocated_bytes, -1);
    if (llabs(bytes) > LARGEST_BYTES || type < 0 || type > INT8_MAX || id > INT8_MAX) {
        note(&profile->unreadable, reading->event->offset);
        return;
    }
    struct vrs_kineto_change change = {
        place_of(reading),
        bytes,
        (uint64_t)integer(reading, args->address, 0),
        (uint64_t)allocated,
        amount(reading, args->reserved_bytes),
        .device_type = (int8_t)type,
        .device_id = (int8_t)(id < 0 ? -1 : id),
        .has_totals = allocated >= 0,
        .is_failure = is_failure,
    };
    if (type == VRS_KINETO_HIP)
        profile->runtime = "hip";
    profile->addresses += change.address != 0;
    if (vrs_token_is_rounded(reading->scanner, args->address))
        note(&profile->rounded_addresses, args->address.offset);
    profile->out_of_memory |= !vrs_array_push(&profile->changes, change);
}

static void add_program(const struct reading *reading)
{
    uint64_t pid = (uint64_t)integer(reading, reading->event->pid, -1);
    const char *program = copy_text(reading, reading->event->args.name);
    if (program && *program)
        reading->profile->out_of_memory |=
            !vrs_map_put(&reading->profile->programs, pid, 0, (uintptr_t)program);
}

static enum role role_of(const struct reading *reading)
{
    const struct vrs_scanner *scanner = reading->scanner;
    const struct vrs_kineto_event *event = reading->event;
    if (!vrs_token_is(scanner, event->phase, "X"))
        return vrs_token_is(scanner, event->name, "[memory]")        ? CHANGE
               : vrs_token_is(scanner, event->name, "[OutOfMemory]") ? FAILURE
                                                                     : IGNORED;
#pragma GCC unroll 32
    for (size_t i = 0; i < VRS_COUNT(categories); i++)
        if (vrs_token_is(scanner, event->category, categories[i].name)) {
            reading->profile->runtime = categories[i].runtime ?: reading->profile->runtime;
            return categories[i].role;
        }
    return IGNORED;
}

static bool read_times(struct reading *reading, bool is_instant)
{
    int64_t start_ns, duration_ns = 0;
    if (!vrs_token_number(reading->scanner, reading->event->start_us, 3, &start_ns) ||
        !(is_instant ||
          vrs_token_number(reading->scanner, reading->event->duration_us, 3, &duration_ns)) ||
        start_ns < 0 || start_ns > LATEST_NS || duration_ns > LATEST_NS - start_ns)
        return false;
    reading->start_ns = (uint64_t)start_ns + (start_ns < VRS_KINETO_YEAR_2001_NS);
    reading->end_ns = reading->start_ns + (duration_ns < 0 ? 0 : (uint64_t)duration_ns);
    return true;
}

void vrs_kineto_gather(struct vrs_kineto_profile *profile, struct vrs_scanner *scanner,
                       const struct vrs_kineto_event *event)
{
    struct reading reading = {profile, scanner, event};
    enum role role = role_of(&reading);
    bool is_identified = event->phase.kind && event->name.kind &&
                         (event->category.kind || !vrs_token_is(scanner, event->phase, "X"));
    if (role == IGNORED && (!event->is_partial || is_identified)) {
        if (vrs_token_is(scanner, event->name, "process_name"))
            add_program(&reading);
        return;
    }
    if (role == IGNORED || !read_times(&reading, role >= CHANGE)) {
        note(&profile->unreadable, event->offset);
        return;
    }
    profile->events++;
    profile->latest_ns = vrs_max(profile->latest_ns, reading.start_ns);
    if (vrs_token_is_rounded(scanner, event->start_us))
        note(&profile->rounded_times, event->start_us.offset);

    if (role >= CHANGE)
        add_change(&reading, role == FAILURE);
    else if (role >= KERNEL)
        add_work(&reading, role == KERNEL ? VRS_ACTIVITY_KERNEL
                           : role == COPY ? VRS_ACTIVITY_COPY
                                          : VRS_ACTIVITY_MEMSET);
    else if (role == CALL)
        add_call(&reading);
    else
        add_scope(&reading, role);
    profile->out_of_memory |= profile->arena.exhausted;
}

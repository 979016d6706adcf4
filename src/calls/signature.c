#include "calls/signature.h"

#include "base/text.h"

static bool is_named(const struct vrs_parameter *parameter, const char *names)
{
    return vrs_is_among(parameter->name, strlen(parameter->name), names);
}

static enum vrs_domain domain_of(const char *name)
{
    /* The first that the name holds decides. */
    static const struct {
        const char *part;
        enum vrs_domain domain;
    } parts[] = {
        {"GraphLaunch", VRS_DOMAIN_GRAPH},
        {"Graph", VRS_DOMAIN_HOST},
        {"HostFunc", VRS_DOMAIN_HOST},
        {"Launch", VRS_DOMAIN_LAUNCH},
        {"NDRangeKernel", VRS_DOMAIN_LAUNCH},
        {"EnqueueTask", VRS_DOMAIN_LAUNCH},
        {"NativeKernel", VRS_DOMAIN_LAUNCH},
        {"Memcpy", VRS_DOMAIN_COPY},
        {"EnqueueRead", VRS_DOMAIN_COPY},
        {"EnqueueWrite", VRS_DOMAIN_COPY},
        {"EnqueueCopy", VRS_DOMAIN_COPY},
        {"memory_copy", VRS_DOMAIN_COPY},
        {"async_copy", VRS_DOMAIN_COPY},
        {"Memset", VRS_DOMAIN_FILL},
        {"Fill", VRS_DOMAIN_FILL},
    };
    for (size_t i = 0; i < VRS_COUNT(parts); i++)
        if (strstr(name, parts[i].part))
            return parts[i].domain;
    return VRS_DOMAIN_HOST;
}

static const struct vrs_constant *results_of(const char *runtime, const char *name)
{
    bool is_driver = !vrs_starts_with(name + strspn(name, "_"), "cuda");
    return vrs_constants_of(strcmp(runtime, "hip") == 0      ? "hipError_t"
                            : strcmp(runtime, "opencl") == 0 ? "cl_int"
                            : strcmp(runtime, "cuda") != 0   ? ""
                            : is_driver                      ? "CUresult"
                                                             : "cudaError_t");
}

/* Takes "name:type/tag" apart in place, and says whether it has a tag. */
static bool parse(char *text, struct vrs_parameter *out)
{
    static const char letters[] = "uixps"; /* in the order of vrs_argument_type */
    static const char *const tags[VRS_ROLE_COUNT] = {"", "src", "dst", "bytes", "kernel", "stream"};
    out->name = strsep(&text, ":");
    const char *type = strsep(&text, "/");
    const char *letter = type && *type ? strchr(letters, *type) : NULL;
    out->type = letter ? (vrs_argument_type)(letter - letters) : VRS_ARGUMENT_UNSIGNED;
    if (!text)
        return false;
    for (enum vrs_parameter_role role = 0; role < VRS_ROLE_COUNT; role++)
        if (strcmp(text, tags[role]) == 0)
            out->role = role;
    if (!out->role && out->type <= VRS_ARGUMENT_SIGNED)
        out->type = VRS_ARGUMENT_ENUM;
    if ((out->role == VRS_ROLE_KERNEL) != (out->type == VRS_ARGUMENT_STRING))
        out->role = VRS_ROLE_NONE;
    out->constants = vrs_constants_of(text);
    return true;
}

static enum vrs_parameter_role role_by_name(const struct vrs_signature *signature,
                                            const struct vrs_parameter *parameter)
{
    if (parameter->type == VRS_ARGUMENT_STRING)
        return signature->domain == VRS_DOMAIN_LAUNCH && is_named(parameter, "kernel name")
                   ? VRS_ROLE_KERNEL
                   : VRS_ROLE_NONE;
    if (is_named(parameter, "stream hStream"))
        return signature->hides_stream ? VRS_ROLE_NONE : VRS_ROLE_STREAM;
    if (signature->domain != VRS_DOMAIN_COPY && signature->domain != VRS_DOMAIN_FILL)
        return VRS_ROLE_NONE;
    if (parameter->type != VRS_ARGUMENT_ADDRESS)
        return is_named(parameter, "bytes sizeBytes ByteCount size count width height depth")
                   ? VRS_ROLE_BYTES
                   : VRS_ROLE_NONE;
    if (is_named(parameter, "symbol"))
        return strstr(signature->name, "From") ? VRS_ROLE_SOURCE : VRS_ROLE_DESTINATION;
    if (vrs_starts_with(parameter->name, "src"))
        return VRS_ROLE_SOURCE;
    return vrs_starts_with(parameter->name, "dst") || signature->domain == VRS_DOMAIN_FILL
               ? VRS_ROLE_DESTINATION
               : VRS_ROLE_NONE;
}

static void assign_roles_by_name(struct vrs_signature *signature)
{
    const char *name = signature->name;
    bool has_total = false;
    for (size_t i = 0; i < signature->count; i++) {
        struct vrs_parameter *parameter = &signature->parameters[i];
        parameter->role = role_by_name(signature, parameter);
        if (parameter->role == VRS_ROLE_BYTES && has_total)
            parameter->role = VRS_ROLE_NONE;
        has_total |= is_named(parameter, "bytes");
        if (is_named(parameter, "count"))
            signature->unit_bytes = strstr(name, "D32") ? 4 : strstr(name, "D16") ? 2 : 1;
        if (signature->domain == VRS_DOMAIN_COPY && is_named(parameter, "kind")) {
            bool is_hip = strcmp(signature->runtime, "hip") == 0;
            parameter->constants = vrs_constants_of(is_hip ? "hipMemcpyKind" : "cudaMemcpyKind");
            if (parameter->type <= VRS_ARGUMENT_SIGNED)
                parameter->type = VRS_ARGUMENT_ENUM;
        }
    }
    /* Its width counts elements if either end is an array. */
    if (vrs_starts_with(name, "cudaMemcpy3D"))
        signature->unit_bytes = 0;
}

static bool takes_nothing(const char *name)
{
    return strstr(name, "LastError") || vrs_ends_with(name, "DeviceSynchronize") ||
           vrs_ends_with(name, "DeviceReset") || vrs_ends_with(name, "ThreadSynchronize") ||
           strcmp(name, "cuCtxSynchronize") == 0;
}

static bool takes_only_a_stream(const char *name)
{
    return vrs_ends_with(name, "StreamSynchronize") || strcmp(name, "clFinish") == 0;
}

static bool is_named_for_a_stream(const char *name)
{
    return strstr(name, "Async") || strstr(name, "EventRecord") || strstr(name, "HostFunc") ||
           strstr(name, "Enqueue") || strcmp(name, "clFinish") == 0 ||
           (strstr(name, "Stream") && !strstr(name, "PriorityRange") &&
            !strstr(name, "CaptureMode"));
}

struct vrs_signature *vrs_signature_create(struct vrs_arena *arena, const vrs_trace *trace,
                                           vrs_id function)
{
    const vrs_function_info *info = vrs_trace_function(trace, function);
    const char *name = info->name ?: "(unnamed)", *runtime = info->runtime ?: "";
    const char *format = vrs_trace_process(trace)->format;
    char *list = vrs_arena_string(arena, info->parameters ?: "");
    struct vrs_signature *signature = vrs_arena_alloc(
        arena, sizeof *signature + VRS_CALL_MAX_ARGS * sizeof *signature->parameters);
    if (!list || !signature)
        return NULL;
    *signature = (struct vrs_signature){name, runtime, domain_of(name), results_of(runtime, name),
                                        .unit_bytes = 1};
    /* rocprofv3 prints an out-parameter's address, and not what was stored there. */
    signature->hides_stream =
        strcmp(format, "rocpd") == 0 && (strstr(name, "StreamCreate") || strstr(name, "PopCall"));

    bool has_tags = false;
    while (list && *list && signature->count < VRS_CALL_MAX_ARGS)
        has_tags |= parse(strsep(&list, ","), &signature->parameters[signature->count++]);
    if (!has_tags)
        assign_roles_by_name(signature);

    bool is_recorded = strcmp(format, "vramscope") == 0;
    bool has_stream = vrs_signature_find(signature, VRS_ROLE_STREAM);
    signature->lists_arguments =
        signature->count || takes_nothing(name) || (is_recorded && takes_only_a_stream(name));
    signature->takes_stream =
        has_stream || signature->domain != VRS_DOMAIN_HOST || is_named_for_a_stream(name);
    signature->states_stream = is_recorded && signature->takes_stream && signature->lists_arguments;
    signature->uses_default_stream = (strstr(name, "Memcpy") || strstr(name, "Memset")) &&
                                     signature->domain != VRS_DOMAIN_HOST &&
                                     !is_named_for_a_stream(name) && !strstr(name, "_spt") &&
                                     !strstr(name, "_ptds");
    signature->keeps_stream_apart = signature->states_stream && !has_stream &&
                                    (is_named_for_a_stream(name) || strstr(name, "Launch"));
    return signature;
}

const struct vrs_parameter *vrs_signature_find(const struct vrs_signature *signature,
                                               enum vrs_parameter_role role)
{
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].role == role)
            return &signature->parameters[i];
    return NULL;
}

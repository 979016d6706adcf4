#include "calls/call.h"

#include "base/scope.h"
#include "base/symbol.h"

static const struct vrs_answer missing = {VRS_ERROR_INFO_MISSING};
static const struct vrs_answer wrong_domain = {VRS_ERROR_WRONG_DOMAIN};

void vrs_explainer_deinit(struct vrs_explainer *explainer)
{
    vrs_map_deinit(&explainer->signatures);
    vrs_map_deinit(&explainer->kernels);
    vrs_map_deinit(&explainer->flag_names);
    vrs_arena_deinit(&explainer->arena);
    vrs_array_deinit(&explainer->text);
}

static const void *remember(struct vrs_explainer *explainer, struct vrs_map *map, uint64_t a,
                            uint64_t b, const void *value)
{
    if (value && vrs_map_put(map, a, b, (uintptr_t)value))
        return value;
    explainer->arena.exhausted = true;
    return NULL;
}

const struct vrs_signature *vrs_explain_function(struct vrs_explainer *explainer, vrs_id function)
{
    return vrs_map_get_pointer(&explainer->signatures, function, 0)
               ?: remember(explainer, &explainer->signatures, function, 0,
                           vrs_signature_create(&explainer->arena, explainer->trace, function));
}

static const char *kernel_name(struct vrs_explainer *explainer, vrs_id id)
{
    const char *name = vrs_trace_name(explainer->trace, id);
    if (!vrs_is_mangled(name))
        return name && *name ? name : NULL;
    const char *known = vrs_map_get_pointer(&explainer->kernels, id, 0);
    if (known)
        return known;
    /* ROCm names a kernel by its descriptor's symbol. */
    VRS_AUTO_FREE char *symbol = strndup(name, strlen(name) - (vrs_ends_with(name, ".kd") ? 3 : 0));
    VRS_AUTO_FREE char *plain = vrs_demangle(symbol);
    return remember(explainer, &explainer->kernels, id, 0,
                    plain ? vrs_arena_string(&explainer->arena, plain) : name);
}

static struct vrs_answer number(uint64_t value)
{
    return (struct vrs_answer){VRS_OK, value};
}

static struct vrs_answer text_if_any(const char *text)
{
    return text ? (struct vrs_answer){VRS_OK, .text = text} : missing;
}

/* The argument in a role; or else what the device's work says, where 0 is "unknown". */
static struct vrs_answer argument(const struct vrs_signature *signature,
                                  const struct vrs_call *call, enum vrs_parameter_role role,
                                  uint64_t from_work)
{
    const struct vrs_parameter *parameter = vrs_signature_find(signature, role);
    return parameter   ? number(call->event.args[parameter - signature->parameters])
           : from_work ? number(from_work)
                       : missing;
}

static struct vrs_answer size_of(const struct vrs_signature *signature, const struct vrs_call *call)
{
    uint64_t bytes = signature->unit_bytes;
    bool is_known = bytes && vrs_signature_find(signature, VRS_ROLE_BYTES);
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].role == VRS_ROLE_BYTES)
            is_known &= !__builtin_mul_overflow(bytes, call->event.args[i], &bytes);
    return is_known ? number(bytes) : call->work.bytes ? number(call->work.bytes) : missing;
}

static struct vrs_answer stream_of(const struct vrs_signature *signature,
                                   const struct vrs_call *call)
{
    if (signature->states_stream)
        return number(call->event.stream);
    struct vrs_answer answer = argument(signature, call, VRS_ROLE_STREAM,
                                        signature->hides_stream ? 0 : call->event.stream);
    return answer.status == VRS_OK          ? answer
           : call->work.kind                ? number(call->work.stream)
           : signature->uses_default_stream ? number(0)
           : signature->takes_stream        ? missing
                                            : wrong_domain;
}

/* In ROCm's words, for every runtime. */
static const char *activity_name(const struct vrs_call_work *work)
{
    static const char *const copies[] = {
        "Copy",           "CopyHostToDevice", "CopyDeviceToHost", "CopyDeviceToDevice",
        "CopyPeerToPeer", "CopyHostToHost",
    };
    return work->kind == VRS_ACTIVITY_KERNEL   ? "KernelExecution"
           : work->kind == VRS_ACTIVITY_MEMSET ? "FillBuffer"
           : work->kind == VRS_ACTIVITY_COPY
               ? copies[work->direction < VRS_COUNT(copies) ? work->direction : 0]
               : NULL;
}

/* A function that is not known by its name is of the sort of its work. */
static enum vrs_domain domain_of(const struct vrs_signature *signature,
                                 const struct vrs_call_work *work)
{
    return signature->domain                   ? signature->domain
           : work->kind == VRS_ACTIVITY_KERNEL ? VRS_DOMAIN_LAUNCH
           : work->kind == VRS_ACTIVITY_COPY   ? VRS_DOMAIN_COPY
           : work->kind == VRS_ACTIVITY_MEMSET ? VRS_DOMAIN_FILL
                                               : VRS_DOMAIN_HOST;
}

struct vrs_answer vrs_explain(struct vrs_explainer *explainer, const struct vrs_call *call,
                              vrs_query_kind kind)
{
    const struct vrs_signature *signature = vrs_explain_function(explainer, call->event.function);
    const struct vrs_call_work *work = &call->work;
    enum vrs_domain domain = domain_of(signature, work);
    bool writes = domain == VRS_DOMAIN_COPY || domain == VRS_DOMAIN_FILL;
    switch (kind) {
    case VRS_QUERY_FUNCTION_NAME:
        return text_if_any(signature->name);
    case VRS_QUERY_KERNEL_NAME:
        if (domain != VRS_DOMAIN_LAUNCH)
            return wrong_domain;
        return text_if_any(
            kernel_name(explainer, argument(signature, call, VRS_ROLE_KERNEL, 0).number)
                ?: kernel_name(explainer, work->kind == VRS_ACTIVITY_KERNEL ? work->name : 0));
    case VRS_QUERY_COPY_SOURCE:
        return domain == VRS_DOMAIN_COPY ? argument(signature, call, VRS_ROLE_SOURCE, work->source)
                                         : wrong_domain;
    case VRS_QUERY_COPY_DESTINATION:
        return writes ? argument(signature, call, VRS_ROLE_DESTINATION, work->destination)
                      : wrong_domain;
    case VRS_QUERY_COPY_BYTES:
        return writes ? size_of(signature, call) : wrong_domain;
    case VRS_QUERY_ACTIVITY_NAME:
        return domain == VRS_DOMAIN_HOST ? wrong_domain : text_if_any(activity_name(work));
    case VRS_QUERY_STREAM:
        return stream_of(signature, call);
    default:
        return missing;
    }
}

/* "CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR"; NULL unless every bit has a name. */
static const char *name_flags(struct vrs_explainer *explainer, const struct vrs_constant *constants,
                              uint64_t flags)
{
    const char *names = vrs_map_get_pointer(&explainer->flag_names, (uintptr_t)constants, flags);
    if (names || !flags)
        return names;
    for (uint64_t left = flags; left; left &= left - 1)
        if (!vrs_constant_name(constants, (int64_t)(left & -left)))
            return NULL;
    for (uint64_t left = flags; left; left &= left - 1)
        names = vrs_arena_format(&explainer->arena, "%s%s%s", names ?: "", names ? "|" : "",
                                 vrs_constant_name(constants, (int64_t)(left & -left)));
    return remember(explainer, &explainer->flag_names, (uintptr_t)constants, flags, names);
}

static vrs_call_argument explain_argument(struct vrs_explainer *explainer,
                                          const struct vrs_parameter *parameter, uint64_t value)
{
    vrs_call_argument out = {parameter->name, parameter->type, value};
    const struct vrs_constant *constant = parameter->constants;
    if (out.type == VRS_ARGUMENT_FLAGS)
        out.text = name_flags(explainer, constant, value);
    if (out.type == VRS_ARGUMENT_ENUM)
        out.text = vrs_constant_name(constant, (int64_t)value);
    if (out.type != VRS_ARGUMENT_STRING)
        return out;
    out.value = 0;
    out.text = parameter->role == VRS_ROLE_KERNEL ? kernel_name(explainer, value)
                                                  : vrs_trace_name(explainer->trace, value);
    /* rocprofv3 writes "HostToDevice" for hipMemcpyHostToDevice. */
    for (; constant && constant->name && out.text && *out.text; constant++)
        if (vrs_ends_with(constant->name, out.text))
            return (vrs_call_argument){out.name, VRS_ARGUMENT_ENUM, (uint64_t)constant->value,
                                       constant->name};
    return out;
}

void vrs_explain_arguments(struct vrs_explainer *explainer, const struct vrs_call *call,
                           struct vrs_arguments *out)
{
    const struct vrs_signature *signature = vrs_explain_function(explainer, call->event.function);
    for (out->count = 0; out->count < signature->count; out->count++)
        out->items[out->count] = explain_argument(explainer, &signature->parameters[out->count],
                                                  call->event.args[out->count]);
    if (signature->keeps_stream_apart)
        out->items[out->count++] =
            (vrs_call_argument){strcmp(signature->runtime, "opencl") == 0 ? "queue" : "stream",
                                VRS_ARGUMENT_ADDRESS, call->event.stream};
}

const char *vrs_explain_result(struct vrs_explainer *explainer, const struct vrs_call *call)
{
    const struct vrs_signature *signature = vrs_explain_function(explainer, call->event.function);
    return call->event.flags & VRS_CALL_NO_RESULT
               ? NULL
               : vrs_constant_name(signature->results, call->event.result);
}

#include "calls/filter.h"

#include <fnmatch.h>

void vrs_call_filter_deinit(struct vrs_call_filter *filter)
{
    vrs_array_deinit(&filter->functions);
    vrs_array_deinit(&filter->kernels);
}

static bool is_function(const vrs_patterns *patterns, const char *name)
{
    vrs_array_each(pattern, patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

/* A name pasted from the listing holds asterisks and brackets that stand for themselves. */
static bool is_kernel(const vrs_patterns *patterns, const char *name)
{
    vrs_array_each(pattern, patterns)
        if (name && (strstr(name, *pattern) || fnmatch(*pattern, name, 0) == 0))
            return true;
    return false;
}

/* Whether `bytes` from `start` hold the address, or begin in its block. */
static bool reaches(const struct vrs_walked_call *walked, uint64_t address, uint64_t start,
                    uint64_t bytes)
{
    return address - start < (bytes ?: 1) ||
           start - walked->sighting.start < walked->sighting.bytes;
}

/* A buffer, an image or an array: the bytes that follow its handle are not what was copied. */
static bool is_object(const struct vrs_signature *signature, const struct vrs_call *call,
                      uint64_t end)
{
    for (size_t i = 0; i < signature->count; i++) {
        const char *name = signature->parameters[i].name;
        if (call->event.args[i] == end &&
            (strstr(name, "buffer") || strstr(name, "image") || strstr(name, "Array")))
            return true;
    }
    return false;
}

static bool concerns(struct vrs_explainer *explainer, const struct vrs_walked_call *walked,
                     uint64_t address)
{
    const struct vrs_call *call = &walked->call;
    const struct vrs_signature *signature = vrs_explain_function(explainer, call->event.function);
    uint64_t bytes = vrs_explain(explainer, call, VRS_QUERY_COPY_BYTES).number;
    for (vrs_query_kind kind = VRS_QUERY_COPY_SOURCE; kind <= VRS_QUERY_COPY_DESTINATION; kind++) {
        struct vrs_answer end = vrs_explain(explainer, call, kind);
        bool is_handle = is_object(signature, call, end.number);
        if (end.status == VRS_OK && reaches(walked, address, end.number, is_handle ? 1 : bytes))
            return true;
    }
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].type == VRS_ARGUMENT_ADDRESS &&
            reaches(walked, address, call->event.args[i], 1))
            return true;
    return walked->sighting.was_changed;
}

bool vrs_call_filter_passes(const struct vrs_call_filter *filter, struct vrs_explainer *explainer,
                            const struct vrs_walked_call *walked)
{
    const struct vrs_call *call = &walked->call;
    if (call->end_ns < filter->from_ns || call->event.start_ns > filter->to_ns ||
        (filter->only_failed && !(call->event.flags & VRS_CALL_FAILED)) ||
        (filter->has_thread && call->thread != filter->thread))
        return false;
    if (filter->has_stream) {
        struct vrs_answer stream = vrs_explain(explainer, call, VRS_QUERY_STREAM);
        if (stream.status != VRS_OK || stream.number != filter->stream)
            return false;
    }
    return (!filter->functions.count ||
            is_function(&filter->functions,
                        vrs_explain(explainer, call, VRS_QUERY_FUNCTION_NAME).text)) &&
           (!filter->kernels.count ||
            is_kernel(&filter->kernels,
                      vrs_explain(explainer, call, VRS_QUERY_KERNEL_NAME).text)) &&
           (!filter->has_address || concerns(explainer, walked, filter->address));
}

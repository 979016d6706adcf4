/* Works out a call's answers from its arguments and from the device work that it started. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "calls/signature.h"

/* As much of a call's first activity as its answers need. `kind` is 0 if there is none. */
struct vrs_call_work {
    uint64_t kind, direction;
    vrs_id name;
    uint64_t stream, bytes, source, destination;
};

static inline struct vrs_call_work vrs_work_of(const vrs_activity_event *activity)
{
    return (struct vrs_call_work){activity->kind,       activity->direction, activity->name,
                                  activity->stream,     activity->bytes,     activity->source,
                                  activity->destination};
}

struct vrs_call {
    uint64_t end_ns, thread;
    vrs_call_event event;
    struct vrs_call_work work;
};

/* Whether it is known if the call failed, even without a code. */
static inline bool vrs_call_has_outcome(const struct vrs_call *call)
{
    return call->event.flags & VRS_CALL_FAILED || !(call->event.flags & VRS_CALL_NO_RESULT);
}

/* `status` is VRS_OK, VRS_ERROR_WRONG_DOMAIN or VRS_ERROR_INFO_MISSING. */
struct vrs_answer {
    vrs_status status;
    uint64_t number;
    const char *text; /* NULL for a number */
};

/* Remembers what is slow to work out. Set `trace` in a zeroed one. */
struct vrs_explainer {
    vrs_trace *trace;
    struct vrs_map signatures, kernels, flag_names;
    struct vrs_arena arena; /* `exhausted` means that an answer since may be wrong */
    VRS_ARRAY(char) text;
};

void vrs_explainer_deinit(struct vrs_explainer *explainer);

/* NULL when out of memory. The functions below may be given a call only once this has succeeded. */
const struct vrs_signature *vrs_explain_function(struct vrs_explainer *explainer, vrs_id function);

/* For every kind but VRS_QUERY_TEXT and VRS_QUERY_ARGUMENTS. */
struct vrs_answer vrs_explain(struct vrs_explainer *explainer, const struct vrs_call *call,
                              vrs_query_kind kind);

struct vrs_arguments {
    size_t count;
    vrs_call_argument items[VRS_CALL_MAX_ARGS + 2]; /* and a stream and a kernel */
};

/* The recorded ones, and the stream where the trace keeps that apart from them. */
void vrs_explain_arguments(struct vrs_explainer *explainer, const struct vrs_call *call,
                           struct vrs_arguments *out);

/* Valid until the next text. */
const char *vrs_explain_text(struct vrs_explainer *explainer, const struct vrs_call *call);

/* NULL when unknown. */
const char *vrs_explain_result(struct vrs_explainer *explainer, const struct vrs_call *call);

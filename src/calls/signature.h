/* What a function's definition says about its calls: their sort, and what each argument means. */
#pragma once

#include "base/arena.h"
#include "calls/constants.h"

#include <vramscope/calls.h>

enum vrs_domain {
    VRS_DOMAIN_HOST, /* it gives a device no work */
    VRS_DOMAIN_LAUNCH,
    VRS_DOMAIN_COPY,
    VRS_DOMAIN_FILL,
    VRS_DOMAIN_GRAPH,
};

enum vrs_parameter_role {
    VRS_ROLE_NONE,
    VRS_ROLE_SOURCE,
    VRS_ROLE_DESTINATION,
    VRS_ROLE_BYTES,
    VRS_ROLE_KERNEL,
    VRS_ROLE_STREAM,
    VRS_ROLE_COUNT
};

struct vrs_parameter {
    const char *name;
    vrs_argument_type type;
    enum vrs_parameter_role role;
    const struct vrs_constant *constants; /* NULL unless its values have names */
};

struct vrs_signature {
    const char *name, *runtime;
    enum vrs_domain domain;
    const struct vrs_constant *results;
    bool lists_arguments; /* otherwise it has some that the trace leaves out */
    bool takes_stream;
    bool states_stream;       /* a call's `stream` is right even when it is 0 */
    bool keeps_stream_apart;  /* that is an argument too, though not among the parameters */
    bool uses_default_stream; /* by what it is, whatever the trace says */
    bool hides_stream;        /* its `stream` is where it stored one, and no stream */
    uint64_t unit_bytes;      /* what the product of the VRS_ROLE_BYTES counts; 0 when unknown */
    size_t count;
    struct vrs_parameter parameters[];
};

/* NULL when out of memory. */
struct vrs_signature *vrs_signature_create(struct vrs_arena *arena, const vrs_trace *trace,
                                           vrs_id function);

/* The first parameter in a role; NULL if there is none. */
const struct vrs_parameter *vrs_signature_find(const struct vrs_signature *signature,
                                               enum vrs_parameter_role role);

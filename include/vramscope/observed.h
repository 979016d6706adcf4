/* A figure that says how it is known. What was not measured is never passed off as 0. */
#ifndef VRAMSCOPE_OBSERVED_H
#define VRAMSCOPE_OBSERVED_H

#include <stdbool.h>
#include <stdint.h>

typedef enum vrs_availability {
    VRS_UNAVAILABLE = 0, /* it could have been measured, but was not */
    VRS_UNSUPPORTED = 1, /* the platform cannot measure it */
    VRS_AVAILABLE = 2,
} vrs_availability;

typedef enum vrs_certainty {
    VRS_EXACT = 0,
    VRS_CONSERVATIVE = 1,
    VRS_OBSERVATIONAL = 2, /* from samples, which may miss what happened between them */
    VRS_ESTIMATED = 3,
} vrs_certainty;

/* Closed: it is passed and held by value. `why` belongs to whatever gave the figure. */
typedef struct vrs_observed {
    vrs_availability status;
    vrs_certainty kind; /* this and the figure mean nothing unless it is VRS_AVAILABLE */
    int64_t value;
    const char *why;  /* the source of a value, or the reason that there is none */
    bool is_fraction; /* then the figure is in `fraction` instead of `value` */
    double fraction;
} vrs_observed;

#endif

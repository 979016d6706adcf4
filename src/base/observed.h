/* Ways to make an observed figure. */
#pragma once

#include "base/common.h"

#include <vramscope/observed.h>

static inline struct vrs_observed vrs_observed_bytes(uint64_t bytes, enum vrs_certainty kind,
                                                     const char *source)
{
    return (struct vrs_observed){VRS_AVAILABLE, kind, (int64_t)vrs_min(bytes, INT64_MAX), source};
}

static inline struct vrs_observed vrs_observed_fraction(double fraction, enum vrs_certainty kind,
                                                        const char *source)
{
    return (struct vrs_observed){VRS_AVAILABLE, kind, 0, source, true, fraction};
}

static inline struct vrs_observed vrs_unavailable(const char *reason)
{
    return (struct vrs_observed){.status = VRS_UNAVAILABLE, .why = reason};
}

static inline struct vrs_observed vrs_unsupported(const char *reason)
{
    return (struct vrs_observed){.status = VRS_UNSUPPORTED, .why = reason};
}

/* `bytes`, known as `figure` is. If that is not available, then neither is this. */
static inline struct vrs_observed vrs_observed_like(struct vrs_observed figure, uint64_t bytes)
{
    return figure.status == VRS_AVAILABLE ? vrs_observed_bytes(bytes, figure.kind, figure.why)
                                          : figure;
}

/* Whether a caller's figure has a status and a kind that exist. */
static inline bool vrs_observed_is_valid(struct vrs_observed figure)
{
    return (unsigned)figure.status <= VRS_AVAILABLE && (unsigned)figure.kind <= VRS_ESTIMATED;
}

/* Of two figures that are not fractions. */
static inline bool vrs_observed_equal(struct vrs_observed a, struct vrs_observed b)
{
    return a.status == b.status && vrs_same_text(a.why, b.why) &&
           (a.status != VRS_AVAILABLE || (a.kind == b.kind && a.value == b.value));
}

/* How an available figure is known, as the JSON report spells it. */
static inline const char *vrs_figure_kind_name(struct vrs_observed figure)
{
    return (const char *[]){"exact", "conservative", "observational", "estimated"}[figure.kind];
}

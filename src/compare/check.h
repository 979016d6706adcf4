/* Holds a run to its budgets. The result points into the reports and the suppressions. */
#pragma once

#include "compare/diff.h"
#include "compare/suppressions.h"

enum vrs_budget {
    VRS_BUDGET_PEAK,
    VRS_BUDGET_RESERVED,
    VRS_BUDGET_LEAKS,
    VRS_BUDGET_GROWTH,
    VRS_BUDGET_FAILURES, /* its limit is always none */
    VRS_BUDGETS,
};

struct vrs_check_options {
    struct {
        bool is_set;
        uint64_t bytes;
    } limits[VRS_BUDGETS];
    const struct vrs_report *baseline; /* may be NULL */
    uint64_t tolerance_bytes;          /* the larger of the two counts */
    double tolerance_percent;
    unsigned spaces; /* a bit for each that is judged; 0 for all */
    bool allows_incomplete;
    struct vrs_suppressions *suppressions;
};

/* From best to worst. */
enum vrs_check_outcome {
    VRS_PASSED,
    VRS_UNDECIDED,
    VRS_FAILED,
};

/* One budget, for one memory. */
struct vrs_judgement {
    enum vrs_budget budget;
    enum vrs_check_outcome outcome;
    struct vrs_subject subject;
    struct vrs_amount amount; /* without what was suppressed; for failures, their requests */
    struct vrs_tally suppressed;
    uint64_t limit_bytes;
    const char *why_growth; /* for leaks, if growth stands for them */
    bool is_against_baseline;
    struct vrs_comparison comparison; /* if so */
    const char *message;
};

struct vrs_check {
    enum vrs_check_outcome outcome;
    VRS_ARRAY(struct vrs_judgement) judgements;
    struct vrs_notes doubts; /* what, besides the judgements, keeps it from passing */
    struct vrs_notes warnings;
    const struct vrs_suppressions *suppressions;
    struct vrs_arena arena;
};

/* Fills a zeroed check. Call vrs_check_deinit whatever this returns. */
vrs_status vrs_check_run(struct vrs_check *check, const struct vrs_report *report,
                         const struct vrs_check_options *options);
void vrs_check_deinit(struct vrs_check *check);

const char *vrs_budget_name(enum vrs_budget budget);

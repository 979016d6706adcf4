/* The comparison of a job's ranks, in text and in JSON. */
#pragma once

#include "job/job.h"
#include "output/json.h"

/* Up to `top` entries of each list. */
void vrs_render_job(const struct vrs_job_report *job, size_t top, FILE *out);

/* Whether it is the median rank's, or among the first `top` failures or outliers. */
bool vrs_job_features(const struct vrs_job_report *job, const struct vrs_process_report *process,
                      size_t top);

/* The key "job", unless `job` is NULL. */
void vrs_write_job(struct vrs_json *json, const struct vrs_job_report *job);

#include "render/job.h"
#include "render/report_json.h"

/* Opens an object that names a process. */
static void begin_member(struct vrs_json *json, const struct vrs_process_report *process)
{
    vrs_json_object(json, NULL);
    vrs_write_process_names(json, &process->info);
}

static void write_outlier(struct vrs_json *json, const struct vrs_outlier *outlier)
{
    begin_member(json, outlier->process);
    vrs_json_count(json, "bytes", outlier->bytes);
    vrs_json_array(json, "sites");
    vrs_array_each(site, &outlier->sites) {
        vrs_json_object(json, NULL);
        vrs_json_count(json, "bytes", site->bytes);
        vrs_json_count(json, "median_rank_bytes", site->typical_bytes);
        vrs_write_stack(json, site->stack);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_object_end(json);
}

static void write_spread(struct vrs_json *json, const char *key,
                         const struct vrs_rank_spread *spread)
{
    if (!spread->median) {
        vrs_json_text(json, key, NULL);
        return;
    }
    vrs_json_object(json, key);
    vrs_json_count(json, "min_bytes", spread->min_bytes);
    vrs_json_count(json, "median_bytes", spread->median_bytes);
    vrs_json_count(json, "max_bytes", spread->max_bytes);
    vrs_json_signed(json, "median_rank", spread->median->info.rank);
    vrs_json_array(json, "outliers");
    vrs_array_each(outlier, &spread->outliers)
        write_outlier(json, outlier);
    vrs_json_array_end(json);
    vrs_json_object_end(json);
}

static void write_shared_device(struct vrs_json *json, const struct vrs_shared_device *device)
{
    vrs_json_object(json, NULL);
    vrs_json_text(json, "device_uuid", device->items->memory->device.uuid);
    vrs_json_text(json, "pci_address", device->items->memory->device.pci_address);
    vrs_json_array(json, "processes");
    vrs_array_each(user, device) {
        begin_member(json, user->process);
        vrs_json_observed(json, "peak_allocated_bytes", user->memory->peak_allocated);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_object_end(json);
}

static void write_spans(struct vrs_json *json, const char *key, const struct vrs_rank_spans *spans)
{
    vrs_json_array(json, key);
    vrs_array_each(span, spans) {
        vrs_json_object(json, NULL);
        vrs_json_signed(json, "first", span->first);
        vrs_json_signed(json, "last", span->last);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
}

void vrs_write_job(struct vrs_json *json, const struct vrs_job_report *job)
{
    static const char *const keys[VRS_RANK_MEASURES] = {"peak", "growth", "outstanding"};
    if (!job)
        return;
    vrs_json_object(json, "job");
    vrs_json_count(json, "ranks", job->ranks.count);
    vrs_json_count(json, "hosts", job->hosts);
    write_spans(json, "missing_ranks", &job->missing);
    write_spans(json, "lossy_ranks", &job->lossy);
    vrs_json_array(json, "failures");
    vrs_array_each(failure, &job->failures) {
        begin_member(json, failure->process);
        vrs_json_text(json, "cause", failure->allocation ? "out_of_memory" : "killed");
        vrs_json_optional(json, "unix_ns", failure->unix_ns, failure->unix_ns);
        vrs_json_object_end(json);
    }
    vrs_json_array_end(json);
    vrs_json_text(json, "failure_order_doubt", job->order_doubt);
    for (enum vrs_rank_measure measure = 0; measure < VRS_RANK_MEASURES; measure++)
        write_spread(json, keys[measure], &job->spreads[measure]);
    vrs_json_array(json, "shared_devices");
    vrs_array_each(device, &job->shared_devices)
        write_shared_device(json, device);
    vrs_json_array_end(json);
    vrs_json_object_end(json);
}

#include "analysis/report.h"

const char *vrs_space_name(vrs_space space)
{
    return (const char *[]){"device", "managed", "pinned", "host"}[space];
}

bool vrs_space_named(const char *name, vrs_space *out)
{
    for (vrs_space space = VRS_SPACE_DEVICE; space <= VRS_SPACE_HOST; space++)
        if (vrs_same_text(name, vrs_space_name(space))) {
            *out = space;
            return true;
        }
    return false;
}

const char *vrs_direction_name(vrs_direction direction)
{
    static const char *const names[VRS_DIRECTIONS] = {
        NULL, "host_to_device", "device_to_host", "within_device", "between_devices", "within_host",
    };
    return direction < VRS_DIRECTIONS ? names[direction] : NULL;
}

const char *vrs_endpoint_name(vrs_endpoint kind)
{
    return (const char *[]){NULL, "pageable", "pinned", "device", "managed"}[kind];
}

const char *vrs_verdict_name(enum vrs_verdict verdict)
{
    return (const char *[]){"recovered",     "limit",    "fragmentation",
                            "other_process", "capacity", "unknown"}[verdict];
}

int vrs_compare_processes(const struct vrs_process_report *left,
                          const struct vrs_process_report *right)
{
    return vrs_order((uint64_t)left->info.rank, (uint64_t)right->info.rank)
               ?: vrs_order(left->info.start_unix_ns, right->info.start_unix_ns)
               ?: strverscmp(left->path, right->path)
               ?: vrs_order((uint64_t)left->info.pid, (uint64_t)right->info.pid);
}

void vrs_report_deinit(struct vrs_report *report)
{
    vrs_array_deinit(&report->processes);
    vrs_array_deinit(&report->warnings);
    vrs_arena_deinit(&report->arena);
}

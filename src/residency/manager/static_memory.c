#include "residency/manager/static_memory.h"

#include "base/scope.h"
#include "base/sized.h"
#include "input/json_text.h"
#include "residency/manager/placement.h"

#define FIGURE(name)                             \
    {                                            \
#name, offsetof(vrs_static_memory, name) \
    }

static const struct {
    const char *key;
    size_t offset;
} figures[] = {
    FIGURE(logical_parameter_bytes),         FIGURE(current_host_resident_bytes),
    FIGURE(current_device_resident_bytes),   FIGURE(planned_disk_backed_bytes),
    FIGURE(backend_active_allocation_bytes), FIGURE(backend_allocator_cache_bytes),
    FIGURE(currently_cached_shards),
};

static const char semantics_key[] = "physical_semantics";

struct owned_report {
    vrs_static_memory report; /* first, so that its address is this one's */
    struct vrs_arena texts;
};

static vrs_observed *figure_at(const vrs_static_memory *report, size_t index)
{
    return (vrs_observed *)((const char *)report + figures[index].offset);
}

void vrs_static_memory_destroy(vrs_static_memory *report)
{
    if (report)
        vrs_arena_deinit(&((struct owned_report *)report)->texts);
    free(report);
}

static void destroy_at(struct owned_report **owned)
{
    vrs_static_memory_destroy((vrs_static_memory *)*owned);
}

vrs_static_memory vrs_planned_static_memory(const vrs_placement *placement)
{
    vrs_observed absent = vrs_unavailable("no residency manager is running");
    return (vrs_static_memory){
        .struct_size = sizeof(vrs_static_memory),
        .logical_parameter_bytes =
            vrs_observed_bytes(placement->summary.total_bytes, VRS_EXACT, "the placement's units"),
        .current_host_resident_bytes = absent,
        .current_device_resident_bytes = absent,
        .planned_disk_backed_bytes = vrs_observed_bytes(placement->summary.disk_bytes, VRS_EXACT,
                                                        "the placement's disk tier"),
        .backend_active_allocation_bytes = absent,
        .backend_allocator_cache_bytes = absent,
        .currently_cached_shards = absent,
        .physical_semantics = placement->budgets.physical_semantics};
}

vrs_status vrs_placement_get_static_memory(const vrs_placement *placement, vrs_static_memory *out)
{
    if (!placement)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a placement", __func__);
    vrs_static_memory report = vrs_planned_static_memory(placement);
    return vrs_give_sized(__func__, &report, out);
}

static vrs_status take_report(const char *function, const vrs_static_memory *given,
                              vrs_static_memory *out)
{
    *out = (vrs_static_memory){0};
    if (!vrs_is_sized(given))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a report whose struct_size is set",
                        function);
    vrs_copy_sized(out, sizeof *out, given);
    const char *invalid =
        vrs_physical_semantics_name(out->physical_semantics) ? NULL : semantics_key;
    for (size_t i = 0; i < VRS_COUNT(figures); i++)
        if (!vrs_observed_is_valid(*figure_at(out, i)) || figure_at(out, i)->is_fraction ||
            figure_at(out, i)->value < 0)
            invalid = figures[i].key;
    return invalid ? vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s: the report's `%s` is not valid",
                              function, invalid)
                   : VRS_OK;
}

bool vrs_static_memory_equal(const vrs_static_memory *a, const vrs_static_memory *b)
{
    vrs_static_memory x, y;
    if (take_report(__func__, a, &x) != VRS_OK || take_report(__func__, b, &y) != VRS_OK)
        return false;
    for (size_t i = 0; i < VRS_COUNT(figures); i++)
        if (!vrs_observed_equal(*figure_at(&x, i), *figure_at(&y, i)))
            return false;
    return x.physical_semantics == y.physical_semantics;
}

vrs_status vrs_static_memory_copy(const vrs_static_memory *report, vrs_static_memory **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    VRS_SCOPED(destroy_at) struct owned_report *copy = calloc(1, sizeof *copy);
    vrs_status status = copy ? take_report(__func__, report, &copy->report) : vrs_out_of_memory();
    if (status != VRS_OK)
        return status;
    for (size_t i = 0; i < VRS_COUNT(figures); i++) {
        vrs_observed *figure = figure_at(&copy->report, i);
        figure->why = vrs_arena_string(&copy->texts, figure->why);
    }
    if (copy->texts.exhausted)
        return vrs_out_of_memory();
    *out = &vrs_take(copy)->report;
    return VRS_OK;
}

static void write_fields(struct vrs_json *json, const vrs_static_memory *report)
{
    for (size_t i = 0; i < VRS_COUNT(figures); i++)
        vrs_json_observed(json, figures[i].key, *figure_at(report, i));
    vrs_json_text(json, semantics_key, vrs_physical_semantics_name(report->physical_semantics));
}

void vrs_json_static_memory(struct vrs_json *json, const char *key, const vrs_static_memory *report)
{
    vrs_json_object(json, key);
    write_fields(json, report);
    vrs_json_object_end(json);
}

static void write_report(struct vrs_json *json, const void *report)
{
    vrs_json_object(json, NULL);
    vrs_json_text(json, "schema", "vramscope.static-memory/1");
    write_fields(json, report);
    vrs_json_object_end(json);
}

vrs_status vrs_static_memory_to_json(const vrs_static_memory *report, char **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", __func__);
    *out = NULL;
    vrs_static_memory ours;
    vrs_status status = take_report(__func__, report, &ours);
    if (status != VRS_OK)
        return status;
    return vrs_json_to_text(write_report, &ours, out);
}

static vrs_status scan_semantics(struct vrs_scanner *scanner, vrs_physical_semantics *out)
{
    const char *text = vrs_scan_string(scanner);
    for (*out = 0; vrs_physical_semantics_name(*out); ++*out)
        if (vrs_same_text(text, vrs_physical_semantics_name(*out)))
            return VRS_OK;
    return vrs_scan_complain(scanner, semantics_key, "must be unified, separate_tiers or unknown");
}

static vrs_status scan_figure(struct vrs_scanner *scanner, struct owned_report *owned, size_t index)
{
    vrs_observed *figure = figure_at(&owned->report, index);
    vrs_status status = vrs_scan_observed(scanner, figures[index].key, &owned->texts, figure);
    if (status == VRS_OK && figure->value < 0)
        return vrs_scan_complain(scanner, figures[index].key, "cannot be negative");
    return status;
}

/* `seen` has an item for each figure, and a last one for the semantics. */
static vrs_status scan_fields(struct vrs_scanner *scanner, struct owned_report *owned, bool *seen)
{
    bool is_outermost = !scanner->depth;
    if (is_outermost && vrs_scan_peek(scanner) && vrs_scan_peek(scanner) != '{')
        return vrs_fail(VRS_ERROR_FORMAT, "%s must begin with `{`. Is there text before its JSON?",
                        scanner->file->path);
    if (!vrs_scan_enter(scanner, '{'))
        return vrs_scan_complain(scanner, "static_memory", "must be an object");
    vrs_status status = VRS_OK;
    for (struct vrs_token key; status == VRS_OK && vrs_scan_member(scanner, &key);) {
        size_t index = 0;
        while (index < VRS_COUNT(figures) && !vrs_token_is(scanner, key, figures[index].key))
            index++;
        if (index < VRS_COUNT(figures)) {
            status = scan_figure(scanner, owned, index);
            seen[index] = true;
        } else if (vrs_token_is(scanner, key, semantics_key)) {
            status = scan_semantics(scanner, &owned->report.physical_semantics);
            seen[index] = true;
        } else if (is_outermost && vrs_token_is(scanner, key, "static_memory")) {
            status = scan_fields(scanner, owned, seen);
        } else {
            vrs_scan_value(scanner);
        }
    }
    return status;
}

vrs_status vrs_static_memory_from_json(const char *json, size_t json_bytes, vrs_static_memory **out)
{
    if (out)
        *out = NULL;
    if (!json || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `json` and `out`", __func__);
    VRS_SCOPED(destroy_at) struct owned_report *owned = calloc(1, sizeof *owned);
    if (!owned)
        return vrs_out_of_memory();
    owned->report.struct_size = sizeof owned->report;

    bool seen[VRS_COUNT(figures) + 1] = {0};
    VRS_SCOPED(vrs_json_input_deinit) struct vrs_json_input input;
    vrs_status status = vrs_json_input_init(&input, "the static memory report", json, json_bytes,
                                            VRS_STATIC_MEMORY_MAX_JSON_BYTES)
                            ?: scan_fields(&input.scanner, owned, seen)
                            ?: vrs_json_input_end(&input);
    for (size_t i = 0; status == VRS_OK && i < VRS_COUNT(seen); i++)
        if (!seen[i])
            status = vrs_scan_complain(&input.scanner,
                                       i < VRS_COUNT(figures) ? figures[i].key : semantics_key,
                                       "is missing, and a report has all eight fields");
    if (status == VRS_OK)
        *out = &vrs_take(owned)->report;
    return status;
}

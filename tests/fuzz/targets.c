#include "targets.h"

#include "base/scope.h"
#include "base/system.h"
#include "compare/stored.h"
#include "import/formats.h"
#include "import/run.h"
#include "import/traces.h"
#include "pass/process.h"
#include "plan/onnx/onnx.h"
#include "plan/pack/table.h"
#include "render/compare.h"
#include "render/render.h"
#include "residency/checkpoint/checkpoint.h"
#include "residency/model/model.h"

#include <fcntl.h>
#include <limits.h>
#include <vramscope/residency.h>

enum {
    MAX_FILES = 6
};

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static char folder[PATH_MAX / 2], paths[MAX_FILES][PATH_MAX];

static _Noreturn void fail(const char *condition, int line)
{
    fprintf(stderr, "targets.c:%d: not so: %s (last error: %s)\n", line, condition,
            vrs_last_error());
    abort();
}

static void remove_folder(void)
{
    for (size_t i = 0; i < MAX_FILES; i++)
        unlink(paths[i]);
    rmdir(folder);
}

static const char *write_file(size_t index, const uint8_t *data, size_t size)
{
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/vramscope-fuzz-XXXXXX", vrs_temporary_folder());
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    snprintf(paths[index], sizeof paths[index], "%s/input.dev%zu", folder, index);
    unlink(paths[index]); /* since some file systems flush a file that is truncated */
    VRS_AUTO_CLOSE int fd = open(paths[index], O_CREAT | O_WRONLY, 0600);
    REQUIRE(fd >= 0 && vrs_write_at(fd, data, size, 0));
    return paths[index];
}

static void check_references(const vrs_trace *trace, const vrs_event *event)
{
    const struct vrs_event_schema *schema = vrs_event_schema(event->type);
    const vrs_table *tables[] = {
        [VRS_FIELD_HEAP] = &trace->heaps,         [VRS_FIELD_DEVICE] = &trace->devices,
        [VRS_FIELD_FUNCTION] = &trace->functions, [VRS_FIELD_NAME] = &trace->names,
        [VRS_FIELD_STACK] = &trace->stacks,
    };
    for (unsigned i = 0; i < schema->field_count; i++) {
        unsigned kind = schema->kinds[i];
        bool may_be_none = kind == VRS_FIELD_NAME || kind == VRS_FIELD_STACK;
        if (tables[kind] && (event->fields[i] || !may_be_none))
            REQUIRE(vrs_table_get(tables[kind], event->fields[i]));
    }
}

static void check_trace(vrs_trace *trace)
{
    const vrs_event *event;
    for (uint64_t time_ns = 0; vrs_trace_next(trace, &event) == VRS_OK && event;) {
        REQUIRE(event->time_ns >= time_ns);
        time_ns = event->time_ns;
        check_references(trace, event);
    }

    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    VRS_SCOPED(vrs_usage_deinit) struct vrs_usage usage = {0};
    REQUIRE(vrs_array_extend(&report.processes, 1));
    REQUIRE(vrs_analyse_process(trace, &(struct vrs_report_options){0}, &usage, &report.arena,
                                report.processes.items) == VRS_OK);
    VRS_AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(vrs_render_text(&report, &(struct vrs_text_options){5, 4, true}, out) == VRS_OK);
    fflush(out);
    for (size_t i = 0; i < size; i++)
        REQUIRE((unsigned char)text[i] >= ' ' || text[i] == '\n');
    REQUIRE(vrs_render_json(&report, out) == VRS_OK);
    fclose(out);
}

static bool check_outcome(vrs_status status)
{
    REQUIRE(status == VRS_OK || strstr(vrs_last_error(), folder));
    return status == VRS_OK;
}

static bool run_any(const uint8_t *data, size_t size)
{
    const char *path = write_file(0, data, size);
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_traces_open(&path, 1, &traces);
    for (vrs_trace *trace; status == VRS_OK; vrs_trace_close(trace)) {
        status = vrs_traces_next(traces, &trace);
        if (!trace)
            break;
        check_trace(trace);
    }
    return check_outcome(status);
}

static bool run_importer(const struct vrs_importer *importer, const uint8_t *data, size_t size)
{
    struct vrs_infile files[MAX_FILES] = {0};
    size_t count = 0;
    vrs_status status = VRS_OK;
    bool is_recognised = true;
    for (const uint8_t *end = data + size; status == VRS_OK && data && count < MAX_FILES; count++) {
        const uint8_t *next =
            importer->run_prefix
                ? memmem(data, (size_t)(end - data), FUZZ_FILE_BREAK, strlen(FUZZ_FILE_BREAK))
                : NULL;
        status =
            vrs_infile_init(&files[count], write_file(count, data, (size_t)((next ?: end) - data)));
        is_recognised &= status == VRS_OK && importer->recognise(&files[count]) != VRS_UNLIKE;
        data = next ? next + strlen(FUZZ_FILE_BREAK) : NULL;
    }
    VRS_SCOPED(vrs_trace_list_deinit) vrs_trace_list traces = {0};
    if (is_recognised)
        status = vrs_import_run(importer, files, count, &traces);
    vrs_array_each(trace, &traces)
        check_trace(*trace);
    for (size_t i = 0; i < count; i++)
        vrs_infile_deinit(&files[i]);
    return check_outcome(status) && is_recognised;
}

static vrs_status pack_file(const char *path)
{
    VRS_SCOPED(vrs_pack_table_deinit) struct vrs_pack_table table;
    VRS_SCOPED(vrs_output_deinit) struct vrs_output output = VRS_OUTPUT_NONE;
    vrs_status status = vrs_pack_table_init(&table, path);
    if (status != VRS_OK)
        return status;
    const vrs_packing *packing;
    vrs_pack_options options = {sizeof options, .timeout_ns = VRS_NS_PER_MS};
    REQUIRE(vrs_packer_pack(table.packer, &options, &packing) == VRS_OK);
    REQUIRE(packing->height_bytes >= packing->lower_bound_bytes);
    REQUIRE(vrs_output_init(&output, "/dev/null") == VRS_OK);
    REQUIRE(vrs_pack_table_write(&table, packing, &output) == VRS_OK);
    return VRS_OK;
}

static vrs_status plan_model(const char *path)
{
    VRS_SCOPED(vrs_onnx_model_deinit) struct vrs_onnx_model model = {0};
    vrs_status status = vrs_onnx_read(path, NULL, 0, &model);
    if (status != VRS_OK)
        return status;
    vrs_array_each(tensor, &model.tensors) {
        const vrs_tensor *slot = vrs_graph_describe(model.graph, tensor->slot);
        REQUIRE(slot ? slot->bytes == tensor->bytes : tensor->role != VRS_ONNX_ACTIVATION);
    }
    vrs_plan *plan = NULL;
    REQUIRE(vrs_plan_create(model.graph, &plan) == VRS_OK || strstr(vrs_last_error(), "bytes"));
    vrs_plan_destroy(plan);
    return VRS_OK;
}

/* What follows a break is a second file, for an index to list as "input.dev1". */
static vrs_status open_checkpoint(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    const uint8_t *gap = memmem(data, size, FUZZ_FILE_BREAK, strlen(FUZZ_FILE_BREAK));
    const uint8_t *second = gap ? gap + strlen(FUZZ_FILE_BREAK) : end;
    write_file(1, second, (size_t)(end - second));
    VRS_SCOPED(vrs_checkpoint_close_at) vrs_checkpoint *checkpoint = NULL;
    vrs_status status =
        vrs_checkpoint_open(write_file(0, data, (size_t)((gap ?: end) - data)), &checkpoint);
    if (status != VRS_OK)
        return status;
    const vrs_checkpoint_info *info = vrs_checkpoint_describe(checkpoint);
    vrs_array_each(tensor, &checkpoint->tensors) {
        uint64_t file_bytes = vrs_checkpoint_shard_at(checkpoint, tensor->shard)->file_bytes;
        REQUIRE(tensor->bytes <= file_bytes && tensor->offset_bytes <= file_bytes - tensor->bytes);
        REQUIRE(tensor->layer >= VRS_NO_LAYER && tensor->layer < (int64_t)info->layer_count);
        REQUIRE(vrs_checkpoint_find_tensor(checkpoint, tensor->name) == tensor);
    }
    REQUIRE(info->weight_bytes <= 2 * size);
    return VRS_OK;
}

static vrs_status read_model(const char *path, bool is_gguf)
{
    VRS_SCOPED(vrs_checkpoint_close_at) vrs_checkpoint *checkpoint = NULL;
    VRS_SCOPED(vrs_model_destroy_at) vrs_model *model = NULL;
    vrs_status status = is_gguf ? vrs_checkpoint_open(path, &checkpoint)
                                      ?: vrs_model_from_checkpoint(checkpoint, &model)
                                : vrs_model_read_config(path, &model);
    if (status != VRS_OK)
        return status;
    const vrs_model_info *info = vrs_model_describe(model);
    vrs_array_each(group, &model->groups)
        REQUIRE(group->layer >= VRS_NO_LAYER && group->layer < (int64_t)info->layer_count);
    vrs_state_options options = {sizeof options, .context_tokens = 100};
    vrs_state state = {sizeof state};
    if (vrs_model_get_state(model, &options, &state) == VRS_OK)
        REQUIRE((state.total_bytes.status == VRS_AVAILABLE) == !info->unknown_reason);
    else
        REQUIRE(strstr(vrs_last_error(), "8 EiB"));
    return VRS_OK;
}

static bool run_admission(const uint8_t *data, size_t size)
{
    vrs_admission first = {sizeof first}, second = {sizeof second};
    if (vrs_admission_from_json((const char *)data, size, &first) != VRS_OK)
        return false;
    VRS_AUTO_FREE char *json = NULL;
    REQUIRE(vrs_admission_to_json(&first, &json) == VRS_OK);
    REQUIRE(vrs_admission_from_json(json, strlen(json), &second) == VRS_OK);
    REQUIRE(vrs_admission_equal(&first, &second));
    return true;
}

/* Whatever is read must come back the same from its own JSON. */
static bool read_static_memory(const uint8_t *data, size_t size)
{
    vrs_static_memory *report, *again;
    if (vrs_static_memory_from_json((const char *)data, size, &report) != VRS_OK) {
        REQUIRE(!report && strstr(vrs_last_error(), "the static memory report"));
        return false;
    }
    VRS_AUTO_FREE char *first = NULL, *second = NULL;
    REQUIRE(vrs_static_memory_to_json(report, &first) == VRS_OK);
    REQUIRE(vrs_static_memory_from_json(first, strlen(first), &again) == VRS_OK);
    REQUIRE(vrs_static_memory_to_json(again, &second) == VRS_OK && strcmp(first, second) == 0);
    vrs_static_memory_destroy(report);
    vrs_static_memory_destroy(again);
    return true;
}

/* Whatever is read differs in nothing from itself, and can be shown. */
static vrs_status compare_report(const char *path)
{
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    vrs_status status = vrs_infile_init(&file, path) ?: vrs_read_stored_report(&file, &report);
    if (status != VRS_OK)
        return status;
    VRS_SCOPED(vrs_diff_deinit) struct vrs_diff same = {0}, gone = {0};
    REQUIRE(vrs_diff_build(&same, &report, &report) == VRS_OK);
    vrs_array_each(memory, &same.memories)
        for (size_t i = 0; i < VRS_COMPARED_MEASURES; i++)
            vrs_array_each(site, &memory->measures[i].sites)
                REQUIRE(site->old.stack && site->new.stack && !vrs_change_bytes(site));
    REQUIRE(vrs_diff_build(&gone, &report, &(struct vrs_report){0}) == VRS_OK);

    VRS_SCOPED(vrs_check_deinit) struct vrs_check check = {0};
    struct vrs_suppressions none = {0};
    struct vrs_check_options options = {.baseline = &report, .suppressions = &none};
    for (size_t i = 0; i < VRS_BUDGETS; i++)
        options.limits[i].is_set = true;
    REQUIRE(vrs_check_run(&check, &report, &options) == VRS_OK);
    VRS_AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    vrs_render_diff_text(&gone, &(struct vrs_text_options){5, 4}, out);
    vrs_render_check_text(&check, &(struct vrs_text_options){5, 4}, out);
    REQUIRE(vrs_render_diff_json(&same, out) == VRS_OK &&
            vrs_render_check_json(&check, out) == VRS_OK);
    fclose(out);
    for (size_t i = 0; i < size; i++)
        REQUIRE((unsigned char)text[i] >= ' ' || text[i] == '\n');
    return VRS_OK;
}

static vrs_status apply_suppressions(const char *path)
{
    static const vrs_frame frame = {"ns::pool<int>::grow(int)", "/src/a.cc", "libx.so", 16, 7};
    VRS_SCOPED(vrs_suppressions_deinit) struct vrs_suppressions suppressions = {0};
    vrs_status status = vrs_suppressions_read(&suppressions, path);
    vrs_stack stack = {(const vrs_frame *[]){&frame}, 1};
    bool is_suppressed = vrs_is_suppressed(&suppressions, VRS_SUPPRESS_LEAK, &stack, true);
    bool was_used = false;
    vrs_array_each(rule, &suppressions.rules) {
        REQUIRE(*rule->pattern);
        was_used |= rule->was_used;
    }
    REQUIRE(was_used == is_suppressed);
    return status;
}

bool fuzz_target_run(const char *name, const uint8_t *data, size_t size)
{
    data = data ?: (const uint8_t *)"";
    if (strcmp(name, "any") == 0)
        return run_any(data, size);
    if (strcmp(name, "gguf") == 0 || strcmp(name, "safetensors") == 0 ||
        strcmp(name, "shard-index") == 0)
        return check_outcome(open_checkpoint(data, size));
    if (strcmp(name, "model-config") == 0 || strcmp(name, "model-gguf") == 0)
        return check_outcome(read_model(write_file(0, data, size), vrs_ends_with(name, "gguf")));
    if (strcmp(name, "admission") == 0)
        return run_admission(data, size);
    if (strcmp(name, "onnx") == 0)
        return check_outcome(plan_model(write_file(0, data, size)));
    if (strcmp(name, "static-memory") == 0)
        return read_static_memory(data, size);
    if (strcmp(name, "stored-report") == 0)
        return check_outcome(compare_report(write_file(0, data, size)));
    if (strcmp(name, "suppressions") == 0)
        return check_outcome(apply_suppressions(write_file(0, data, size)));
    if (strcmp(name, "pack") == 0)
        return check_outcome(pack_file(write_file(0, data, size)));
    const struct vrs_importer *importer = vrs_importer_named(name);
    REQUIRE(importer);
    return run_importer(importer, data, size);
}

#include "page/data.h"

#include "analysis/names.h"
#include "base/error.h"
#include "base/scope.h"
#include "page/abridged.h"
#include "page/views.h"
#include "render/job.h"
#include "render/report_json.h"

/* Numbers things in the order in which they are first met. */
struct numbering {
    struct vrs_map places;
    VRS_ARRAY(const void *) items;
};

enum {
    JOB_ENTRIES = 3
};

struct writer {
    struct vrs_json json;
    FILE *out;
    struct vrs_page_data *data;
    size_t charged_bytes;
    struct numbering stacks, frames;
    struct vrs_arena arena;
};

static void writer_deinit(struct writer *writer)
{
    vrs_map_deinit(&writer->stacks.places);
    vrs_array_deinit(&writer->stacks.items);
    vrs_map_deinit(&writer->frames.places);
    vrs_array_deinit(&writer->frames.items);
    vrs_arena_deinit(&writer->arena);
}

/* Puts what was written since the last charge down to a part. */
static void charge(struct writer *writer, enum vrs_page_part part)
{
    size_t bytes = (size_t)ftell(writer->out);
    writer->data->part_bytes[part] += bytes - writer->charged_bytes;
    writer->charged_bytes = bytes;
}

static void write_number(struct vrs_json *json, const char *key, struct numbering *numbering,
                         struct vrs_digest identity, const void *item)
{
    size_t place = vrs_map_get(&numbering->places, identity.low, identity.high);
    if (!place) {
        place = numbering->items.count + 1;
        json->has_failed |= !vrs_array_push(&numbering->items, item) ||
                            !vrs_map_put(&numbering->places, identity.low, identity.high, place);
    }
    vrs_json_count(json, key, place - 1);
}

/* The ranks of a job have the same frames and stacks, and the page holds each once. */
static struct vrs_digest digest_frame(struct vrs_digest digest, const vrs_frame *frame)
{
    digest = vrs_digest_text(digest, frame->function);
    digest = vrs_digest_text(digest, frame->file);
    digest = vrs_digest_text(digest, frame->module);
    uint64_t words[] = {frame->line, frame->offset, frame->flags};
    return vrs_digest_bytes(digest, words, sizeof words);
}

static void write_stack_number(struct vrs_json *json, const vrs_stack *stack)
{
    struct vrs_digest digest = vrs_digest_text((struct vrs_digest){stack->end}, stack->callee);
    digest = vrs_digest_text(digest, stack->autograd_node);
    for (size_t i = 0; i < stack->depth; i++)
        digest = digest_frame(digest, stack->frames[i]);
    write_number(json, "stack", &((struct writer *)json)->stacks, digest, stack);
}

static void write_stacks(struct writer *writer, size_t first, size_t end)
{
    struct vrs_json *json = &writer->json;
    for (size_t index = first; index < end; index++) {
        const vrs_stack *stack = writer->stacks.items.items[index];
        vrs_json_object(json, NULL);
        vrs_json_text(json, "label", vrs_stack_phrase(stack).text);
        vrs_json_array(json, "frames");
        for (size_t i = 0; i < stack->depth; i++)
            write_number(json, NULL, &writer->frames,
                         digest_frame((struct vrs_digest){0}, stack->frames[i]), stack->frames[i]);
        vrs_json_array_end(json);
        vrs_write_stack_notes(json, stack);
        vrs_json_object_end(json);
    }
}

static void write_frames(struct writer *writer, size_t first, size_t end)
{
    struct vrs_json *json = &writer->json;
    for (size_t index = first; index < end; index++) {
        const vrs_frame *frame = writer->frames.items.items[index];
        vrs_json_object(json, NULL);
        vrs_json_text(json, "label", vrs_frame_phrase(frame).text);
        vrs_write_frame_fields(json, frame);
        vrs_json_object_end(json);
    }
}

/* The first `listed` stacks are those of the report's lists. */
static void write_tables(struct writer *writer, size_t listed)
{
    vrs_json_array(&writer->json, "stacks");
    write_stacks(writer, 0, listed);
    charge(writer, VRS_PART_LISTS);
    size_t listed_frames = writer->frames.items.count;
    write_stacks(writer, listed, writer->stacks.items.count);
    charge(writer, VRS_PART_SITES);
    vrs_json_array_end(&writer->json);

    vrs_json_array(&writer->json, "frames");
    write_frames(writer, 0, listed_frames);
    charge(writer, VRS_PART_LISTS);
    write_frames(writer, listed_frames, writer->frames.items.count);
    charge(writer, VRS_PART_SITES);
    vrs_json_array_end(&writer->json);
}

static void write_memory(struct writer *writer, const struct vrs_history *history,
                         const struct vrs_memory_report *whole,
                         const struct vrs_memory_report *shown)
{
    struct vrs_json *json = &writer->json;
    vrs_json_object(json, NULL);
    vrs_json_text(json, "label", vrs_memory_phrase(whole).text);
    vrs_json_bool(json, "peak_may_be_higher", whole->peak_may_be_higher);
    vrs_write_page_sites(json, history);
    charge(writer, VRS_PART_SITES);
    vrs_write_page_columns(json, history);
    charge(writer, VRS_PART_COLUMNS);
    vrs_write_page_snapshots(json, history);
    charge(writer, VRS_PART_SNAPSHOTS);
    vrs_write_page_maps(json, history);
    charge(writer, VRS_PART_MAPS);
    vrs_json_object(json, "omitted");
    vrs_json_count(json, "at_peak", whole->at_peak.count - shown->at_peak.count);
    vrs_json_count(json, "outstanding", whole->outstanding.count - shown->outstanding.count);
    vrs_json_count(json, "outstanding_segments",
                   whole->outstanding_segments.count - shown->outstanding_segments.count);
    vrs_json_count(json, "growth", whole->growth.count - shown->growth.count);
    vrs_json_count(json, "churn", whole->churn.count - shown->churn.count);
    vrs_json_count(json, "freed_twice", whole->double_frees.count - shown->double_frees.count);
    vrs_json_count(json, "ranges", whole->ranges.count - shown->ranges.count);
    vrs_json_count(json, "failures", whole->failures.count - shown->failures.count);
    vrs_json_object_end(json);
    vrs_json_count(json, "outstanding_bytes", whole->outstanding.total.bytes);
    vrs_json_count(json, "outstanding_blocks", whole->outstanding.total.blocks);
    vrs_json_object_end(json);
    charge(writer, VRS_PART_LISTS);
}

static void write_process(struct writer *writer, const struct vrs_chronicle *chronicle,
                          const struct vrs_process_report *shown)
{
    struct vrs_json *json = &writer->json;
    const struct vrs_process_report *whole = &chronicle->report;
    vrs_json_object(json, NULL);
    vrs_json_text(json, "label", vrs_process_phrase(whole).text);
    vrs_json_count(json, "end_ns", chronicle->lanes.end_ns);
    vrs_json_bool(json, "has_times", !(whole->info.flags & VRS_PROCESS_NO_TIMES));
    vrs_json_object(json, "omitted");
    vrs_json_count(json, "warnings", whole->warnings.count - shown->warnings.count);
    vrs_json_count(json, "transfers", whole->transfers.count - shown->transfers.count);
    vrs_json_count(json, "transfer_ends",
                   vrs_count_transfer_ends(whole) - vrs_count_transfer_ends(shown));
    vrs_json_count(json, "works", vrs_count_works(whole) - vrs_count_works(shown));
    vrs_json_object_end(json);
    charge(writer, VRS_PART_LISTS);
    vrs_json_array(json, "memories");
    for (size_t i = 0; i < whole->memories.count; i++)
        write_memory(writer, &chronicle->memories.items[i], &whole->memories.items[i],
                     &shown->memories.items[i]);
    vrs_json_array_end(json);
    vrs_write_page_lanes(json, chronicle);
    charge(writer, VRS_PART_LANES);
    vrs_json_object_end(json);
}

static void write_job(struct vrs_json *json, const struct vrs_job_report *job)
{
    if (!job)
        return;
    VRS_AUTO_FREE char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (out)
        vrs_render_job(job, JOB_ENTRIES, out);
    if (out && fclose(out) == 0)
        vrs_json_text(json, "job", text);
    else
        json->has_failed = true;
}

static void write_page(struct writer *writer, const struct vrs_report *whole,
                       const struct vrs_report *shown, const struct vrs_chronicle *chronicles)
{
    struct vrs_json *json = &writer->json;
    vrs_json_object(json, NULL);
    vrs_json_text(json, "schema", "vramscope.page/1");
    vrs_json_text(json, "version", VRS_VERSION);
    vrs_write_report(json, "report", shown);
    charge(writer, VRS_PART_LISTS);
    size_t listed = writer->stacks.items.count;
    vrs_json_array(json, "processes");
    for (size_t i = 0; i < shown->processes.count; i++)
        write_process(writer, &chronicles[i], &shown->processes.items[i]);
    vrs_json_array_end(json);
    vrs_json_count(json, "processes_omitted", whole->processes.count - shown->processes.count);
    write_job(json, whole->job);
    vrs_json_object(json, "omitted");
    vrs_json_count(json, "warnings", whole->warnings.count - shown->warnings.count);
    vrs_json_count(json, "efficiency_ranges",
                   whole->efficiency.ranges.count - shown->efficiency.ranges.count);
    vrs_json_object_end(json);
    write_tables(writer, listed);
    vrs_json_object_end(json);
}

vrs_status vrs_page_data_init(struct vrs_page_data *data, const struct vrs_report *report,
                              const struct vrs_chronicle *chronicles, size_t count,
                              size_t list_limit)
{
    *data = (struct vrs_page_data){0};
    VRS_SCOPED(writer_deinit) struct writer writer = {.data = data};
    struct vrs_report shown = *report;
    shown.job = NULL; /* its lists have no bound, so the page gets its text */
    shown.warnings.count = vrs_min(shown.warnings.count, VRS_MAX_PAGE_WARNINGS);
    shown.efficiency.ranges.count = vrs_min(shown.efficiency.ranges.count, list_limit);
    shown.processes.items = vrs_arena_new(&writer.arena, struct vrs_process_report, count + 1);
    shown.processes.count = count;
    for (size_t i = 0; shown.processes.items && i < count; i++)
        shown.processes.items[i] = vrs_abridge_process(&chronicles[i], list_limit, &writer.arena);
    if (writer.arena.exhausted || !(writer.out = open_memstream(&data->text, &data->bytes)))
        return vrs_out_of_memory();

    vrs_json_lines_init(&writer.json, writer.out);
    writer.json.refer_to_stack = write_stack_number;
    write_page(&writer, report, &shown, chronicles);
    bool is_whole = vrs_json_deinit(&writer.json) && !ferror(writer.out);
    return fclose(writer.out) == 0 && is_whole && data->text ? VRS_OK : vrs_out_of_memory();
}

void vrs_page_data_deinit(struct vrs_page_data *data)
{
    free(data->text);
}

#include "page/html.h"

#include "base/error.h"
#include "page/data.h"
#include "page/template.h"

#include <sys/stat.h>

/* In a script element, only this character can begin an end tag or a comment. */
#define ESCAPED_LESS_THAN "\\u003c"

enum {
    MAX_DATA_BYTES = 8 << 20,
    /* While traces are being read, a part is thinned once it holds this many times its most. */
    SLACK = 8,
};

static const struct vrs_page_limits most = {{
    [VRS_PART_COLUMNS] = 1 << 14,
    [VRS_PART_SNAPSHOTS] = 1 << 19,
    [VRS_PART_SITES] = 1 << 14,
    [VRS_PART_MAPS] = 1 << 15,
    [VRS_PART_LANES] = 1 << 15,
    [VRS_PART_LISTS] = 128,
}};

static const struct vrs_page_limits least = {{
    [VRS_PART_COLUMNS] = 64,
    [VRS_PART_SNAPSHOTS] = 128,
    [VRS_PART_SITES] = 16,
    [VRS_PART_MAPS] = 64,
    [VRS_PART_LANES] = 32,
    [VRS_PART_LISTS] = 4,
}};

/* How much of each part there is, in the unit of its limit. */
struct census {
    size_t total[VRS_PART_COUNT], largest[VRS_PART_COUNT];
};

static void count_in(struct census *census, enum vrs_page_part part, size_t count)
{
    census->total[part] += count;
    census->largest[part] = vrs_max(census->largest[part], count);
}

static struct census take_census(const struct vrs_html *html)
{
    struct census census = {.largest[VRS_PART_LISTS] = html->limits.of[VRS_PART_LISTS]};
    vrs_array_each(chronicle, &html->chronicles) {
        vrs_array_each(lane, &chronicle->lanes.list)
            count_in(&census, VRS_PART_LANES, lane->spans.count);
        vrs_array_each(history, &chronicle->memories) {
            count_in(&census, VRS_PART_COLUMNS, history->columns.count);
            count_in(&census, VRS_PART_SNAPSHOTS, history->changes.count);
            count_in(&census, VRS_PART_SITES, vrs_named_sites(history));
            count_in(&census, VRS_PART_MAPS, vrs_segment_map_size(&history->peak_map));
            vrs_array_each(failure, &history->failures)
                count_in(&census, VRS_PART_MAPS, vrs_segment_map_size(&failure->map));
        }
    }
    return census;
}

static bool can_halve(const struct vrs_html *html, const struct census *census, size_t part)
{
    return vrs_min(html->limits.of[part], census->largest[part]) > least.of[part];
}

static vrs_status halve(struct vrs_html *html, const struct census *census, size_t part)
{
    html->limits.of[part] =
        vrs_max(vrs_min(html->limits.of[part], census->largest[part]) / 2, least.of[part]);
    vrs_array_each(chronicle, &html->chronicles)
        if (!vrs_chronicle_thin(chronicle, &html->limits))
            return vrs_out_of_memory();
    return VRS_OK;
}

static vrs_status visit(struct vrs_visitor *visitor, const struct vrs_findings *findings)
{
    struct vrs_html *html = (struct vrs_html *)visitor;
    vrs_status status = html->first ? html->first->visit(html->first, findings) : VRS_OK;
    if (status != VRS_OK)
        return status;
    if (!vrs_array_extend(&html->chronicles, html->chronicles.count + 1))
        return vrs_out_of_memory();
    status = vrs_chronicle_init(&html->chronicles.items[html->chronicles.count - 1], findings,
                                &html->limits);
    struct census census = take_census(html);
    for (size_t part = 0; part < VRS_PART_COUNT && status == VRS_OK; part++)
        if (census.total[part] > SLACK * most.of[part] && can_halve(html, &census, part))
            status = halve(html, &census, part);
    return status;
}

/* `--html` before its file is forgotten so easily, and would then take the first input for it. */
static vrs_status refuse_to_replace_a_trace(const char *path)
{
    struct stat file;
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        vrs_traces_open(&path, 1, &traces) != VRS_OK || vrs_traces_next(traces, &trace) != VRS_OK ||
        !trace)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                    "%s is a trace, and the page would replace it. Give --html the page's name, "
                    "such as report.html",
                    path);
}

vrs_status vrs_html_init(struct vrs_html *html, const char *path, const vrs_traces *traces,
                         struct vrs_visitor *first)
{
    *html = (struct vrs_html){{visit}, first, VRS_OUTPUT_NONE, most};
    bool is_dash = strcmp(path, "-") == 0;
    if (vrs_traces_include(traces, is_dash ? "/dev/stdout" : path))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s is one of the inputs. Give --html another name",
                        is_dash ? "the output" : path);
    return vrs_output_init(&html->output, path) ?: refuse_to_replace_a_trace(path);
}

void vrs_html_deinit(struct vrs_html *html)
{
    vrs_array_each(chronicle, &html->chronicles)
        vrs_chronicle_deinit(chronicle);
    vrs_array_deinit(&html->chronicles);
    vrs_output_deinit(&html->output);
}

static uint64_t interest_of(const struct vrs_process_report *process)
{
    uint64_t peak_bytes = 0, has_failed = false;
    vrs_array_each(memory, &process->memories) {
        peak_bytes = vrs_max(peak_bytes, (uint64_t)memory->peak_allocated.value);
        peak_bytes = vrs_max(peak_bytes, (uint64_t)memory->peak_reserved.value);
        has_failed |= memory->failures.count + memory->failures_omitted > memory->recoveries;
    }
    return has_failed << 63 | peak_bytes;
}

static int by_reports_order(const void *a, const void *b)
{
    return vrs_compare_processes(&((const struct vrs_chronicle *)a)->report,
                                 &((const struct vrs_chronicle *)b)->report);
}

static int by_interest(const void *a, const void *b)
{
    return vrs_order(interest_of(&((const struct vrs_chronicle *)b)->report),
                     interest_of(&((const struct vrs_chronicle *)a)->report))
               ?: by_reports_order(a, b);
}

static void drop_processes(struct vrs_html *html)
{
    vrs_array_sort(&html->chronicles, by_interest);
    for (size_t kept = html->chronicles.count * 3 / 4; html->chronicles.count > kept;)
        vrs_chronicle_deinit(&html->chronicles.items[--html->chronicles.count]);
}

/* The largest that can be made smaller; VRS_PART_COUNT if halving any would gain too little. */
static size_t part_to_halve(const struct vrs_html *html, const struct census *census,
                            const struct vrs_page_data *data)
{
    size_t best = VRS_PART_COUNT, best_bytes = html->chronicles.count > 1 ? data->bytes / 32 : 0;
    for (size_t part = 0; part < VRS_PART_COUNT; part++) {
        if (can_halve(html, census, part) && data->part_bytes[part] > best_bytes) {
            best = part;
            best_bytes = data->part_bytes[part];
        }
    }
    return best;
}

static void add_escaped(struct vrs_bytes *out, const char *text)
{
    for (const char *mark; (mark = strchr(text, '<')); text = mark + 1) {
        vrs_bytes_add(out, text, (size_t)(mark - text));
        vrs_bytes_add(out, ESCAPED_LESS_THAN, strlen(ESCAPED_LESS_THAN));
    }
    vrs_bytes_add(out, text, strlen(text));
}

vrs_status vrs_html_write(struct vrs_html *html, const struct vrs_report *report)
{
    struct vrs_bytes *out = &html->output.pending;
    vrs_bytes_add(out, vrs_page_head, strlen(vrs_page_head));
    for (size_t head_bytes = out->count;; out->count = head_bytes) {
        vrs_array_sort(&html->chronicles, by_reports_order);
        VRS_SCOPED(vrs_page_data_deinit) struct vrs_page_data data = {0};
        vrs_status status =
            vrs_page_data_init(&data, report, html->chronicles.items, html->chronicles.count,
                               html->limits.of[VRS_PART_LISTS]);
        if (status != VRS_OK)
            return status;
        add_escaped(out, data.text);
        if (out->count - head_bytes <= MAX_DATA_BYTES)
            break;
        struct census census = take_census(html);
        size_t part = part_to_halve(html, &census, &data);
        if (part < VRS_PART_COUNT)
            status = halve(html, &census, part);
        else if (html->chronicles.count > 1)
            drop_processes(html);
        else
            break; /* only names of absurd length are left */
        if (status != VRS_OK)
            return status;
    }
    vrs_bytes_add(out, vrs_page_tail, strlen(vrs_page_tail));
    return vrs_output_commit(&html->output);
}

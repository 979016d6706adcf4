#include "base/text.h"
#include "base/units.h"
#include "render/compare.h"
#include "render/page.h"

enum {
    STACK_INDENT = 40
};

static struct vrs_label change_label(int64_t bytes)
{
    struct vrs_label label;
    snprintf(label.text, sizeof label.text, "%s%.30s", bytes < 0 ? "-" : "+",
             BYTES(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes));
    return label;
}

static struct vrs_label side_label(const struct vrs_site *site)
{
    return site->stack ? vrs_bytes_label(site->tally.bytes) : (struct vrs_label){"none"};
}

static void render_subject(struct vrs_subject subject, FILE *out)
{
    vrs_print(out, "%s, %s", vrs_process_phrase(subject.process).text,
              vrs_memory_phrase(subject.memory).text);
}

/* The rows add up to the comparison's change. */
static void render_changes(struct vrs_page *page, const struct vrs_comparison *comparison)
{
    size_t changed = 0;
    uint64_t rest = 0;
    vrs_array_each(site, &comparison->sites) {
        if (!vrs_change_bytes(site))
            break;
        if (++changed > page->options->top) {
            rest += (uint64_t)vrs_change_bytes(site);
            continue;
        }
        vrs_print(page->out, "%14s %10s -> %-9s ", change_label(vrs_change_bytes(site)).text,
                  side_label(&site->old).text, side_label(&site->new).text);
        vrs_render_stack(page, site->new.stack ?: site->old.stack, 0, STACK_INDENT - 1);
    }
    if (changed > page->options->top) {
        vrs_print(page->out, "%14s %23s from %s\n", change_label((int64_t)rest).text, "",
                  THINGS(changed - page->options->top, "other site"));
        page->has_left_out = true;
    }
    if (comparison->sites.count && comparison->unattributed_bytes)
        vrs_print(page->out, "%14s %23s at no site\n",
                  change_label(comparison->unattributed_bytes).text, "");
}

static void render_comparison(struct vrs_page *page, const char *title,
                              const struct vrs_comparison *comparison)
{
    FILE *out = page->out;
    vrs_print(out, "  %s: %s -> %s", title, vrs_figure_phrase(comparison->old).text,
              vrs_figure_phrase(comparison->new).text);
    if (!comparison->is_known)
        vrs_print(
            out, " (%s)",
            (comparison->old.status == VRS_AVAILABLE ? comparison->new : comparison->old).why);
    else if (!comparison->change_bytes)
        fputs(", no change", out);
    else
        vrs_print(out, ", %s", change_label(comparison->change_bytes).text);
    if (comparison->change_bytes && comparison->old.value)
        fprintf(out, " (%+.1f%%)",
                100 * (double)comparison->change_bytes / (double)comparison->old.value);
    fputc('\n', out);
    render_changes(page, comparison);
}

static bool saw_leaks(struct vrs_subject subject)
{
    return !subject.process || !vrs_why_growth_is_judged(subject.process);
}

static void render_memory(struct vrs_page *page, const struct vrs_memory_diff *memory)
{
    const struct vrs_pair *pair = &memory->pair;
    if (pair->old.memory)
        render_subject(pair->old, page->out);
    fputs(!pair->old.memory   ? "Only in the new run: "
          : !pair->new.memory ? ": only in the old run"
                              : "  ->  ",
          page->out);
    if (pair->new.memory)
        render_subject(pair->new, page->out);
    fputc('\n', page->out);
    const char *titles[] = {
        "Peak", "Peak reserved",
        saw_leaks(pair->old) && saw_leaks(pair->new) ? "Never freed" : "Live at the end", "Growth"};
    for (size_t i = 0; i < VRS_COMPARED_MEASURES; i++) {
        const struct vrs_comparison *comparison = &memory->measures[i];
        if (i != VRS_COMPARED_GROWTH || comparison->sites.count || !comparison->is_known)
            render_comparison(page, titles[i], comparison);
    }
    fputc('\n', page->out);
}

static void render_hint(const struct vrs_page *page)
{
    if (page->has_left_out)
        fputs("--top 0 and --depth 0 show every site and frame.\n", page->out);
}

void vrs_render_diff_text(const struct vrs_diff *diff, const struct vrs_text_options *options,
                          FILE *out)
{
    static const char *const directions[VRS_DIRECTIONS] = {"Direction unknown", "Host to device",
                                                           "Device to host",    "Within a device",
                                                           "Between devices",   "Within the host"};
    struct vrs_page page = {out, options};
    vrs_array_each(memory, &diff->memories)
        render_memory(&page, memory);
    bool has_copies = false;
    for (size_t i = 0; i < VRS_DIRECTIONS; i++) {
        if (!vrs_has_copies(&diff->copies[i]))
            continue;
        fputs(has_copies ? "" : "Copies, by all processes\n", out);
        has_copies = true;
        render_comparison(&page, directions[i], &diff->copies[i]);
    }
    if (!has_copies)
        fputs("Neither run holds any copies.\n", out);
    render_hint(&page);
}

static void render_judgement(struct vrs_page *page, const struct vrs_judgement *judgement)
{
    FILE *out = page->out;
    vrs_print(out, "%-9s %-8s  ", (const char *[]){"ok", "UNDECIDED", "FAILED"}[judgement->outcome],
              vrs_budget_name(judgement->budget));
    render_subject(judgement->subject, out);
    vrs_print(out, ": %s", judgement->message);
    if (judgement->why_growth)
        vrs_print(out, " (%s)", judgement->why_growth);
    if (judgement->suppressed.blocks)
        vrs_print(out, "; %s suppressed", BYTES(judgement->suppressed.bytes));
    fputc('\n', out);
    if (judgement->outcome != VRS_FAILED || !judgement->amount.sites.count)
        return;
    if (judgement->is_against_baseline)
        render_changes(page, &judgement->comparison);
    else
        vrs_render_sites(page,
                         judgement->budget == VRS_BUDGET_FAILURES ? "requested at" : "allocated at",
                         &judgement->amount.sites);
    fputc('\n', out);
}

void vrs_render_check_text(const struct vrs_check *check, const struct vrs_text_options *options,
                           FILE *out)
{
    struct vrs_page page = {out, options};
    size_t counts[VRS_FAILED + 1] = {0};
    /* The worst come last, where the end of a job's log shows them. */
    for (enum vrs_check_outcome outcome = 0; outcome <= VRS_FAILED; outcome++)
        vrs_array_each(judgement, &check->judgements)
            if (judgement->outcome == outcome) {
                render_judgement(&page, judgement);
                counts[outcome]++;
            }
    vrs_array_each(doubt, &check->doubts)
        vrs_print(out, "UNDECIDED %s\n", *doubt);
    render_hint(&page);
    if (check->outcome == VRS_FAILED)
        vrs_print(out, "Failed %s of %s.\n", COUNT(counts[VRS_FAILED]),
                  THINGS(check->judgements.count, "check"));
    else if (check->outcome == VRS_UNDECIDED)
        fputs("Not passed: there is too little to judge by. Where a part of the run is there, "
              "--allow-incomplete judges that.\n",
              out);
    else
        vrs_print(out, "Passed %s%s.\n", THINGS(counts[VRS_PASSED], "check"),
                  counts[VRS_UNDECIDED] ? ", and let the undecided ones go" : "");
}

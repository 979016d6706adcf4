#include "render/growth.h"

#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"

/* "+4 B", or "+2 blocks" where it is their number that rises; NULL if it rounds to nothing. */
static const char *amount(struct vrs_rate rate, double factor, struct vrs_label *out)
{
    uint64_t bytes = rate.bytes > 0 ? (uint64_t)(rate.bytes * factor + 0.5) : 0;
    uint64_t blocks = rate.blocks > 0 ? (uint64_t)(rate.blocks * factor + 0.5) : 0;
    snprintf(out->text, sizeof out->text, "+%s", bytes ? BYTES(bytes) : THINGS(blocks, "block"));
    return rate.is_known && (bytes || blocks) ? out->text : NULL;
}

/* By the step if there are steps, and by the second, or the hour for what is slower. */
static struct vrs_phrase rate_phrase(const struct vrs_growing_site *entry, const char *step_name)
{
    struct vrs_label by_step, by_time;
    struct vrs_phrase phrase = {""};
    int length = 0;
    if (amount(entry->per_step, 1, &by_step))
        length = snprintf(phrase.text, sizeof phrase.text, "%s for each \"%s\"", by_step.text,
                          step_name);
    bool is_slow = entry->per_second.bytes < 1 && entry->per_second.blocks < 1;
    if (amount(entry->per_second, is_slow ? 3600 : 1, &by_time))
        snprintf(phrase.text + length, sizeof phrase.text - (size_t)length, "%s%s %s",
                 length ? ", " : "", by_time.text, is_slow ? "an hour" : "a second");
    return *phrase.text ? phrase : (struct vrs_phrase){"at a rate that is not known"};
}

void vrs_render_growth(struct vrs_page *page, const struct vrs_memory_report *memory)
{
    if (!memory->growth.count)
        return;
    fputs("\n  Growing, by where it was allocated, not what holds it\n", page->out);
    size_t shown = vrs_min(memory->growth.count, page->options->top);
    for (size_t i = 0; i < shown; i++) {
        const struct vrs_growing_site *entry = &memory->growth.items[i];
        vrs_print(page->out, "%12s %21s  %s\n", BYTES(entry->site.tally.bytes),
                  THINGS(entry->site.tally.blocks, "block"),
                  rate_phrase(entry, memory->step_name).text);
        vrs_print(page->out, "%*s", VRS_SITE_INDENT, "");
        vrs_render_stack(page, entry->site.stack, 0, VRS_SITE_INDENT);
    }
    if (shown < memory->growth.count)
        vrs_print(page->out, "%*sand %s\n", VRS_SITE_INDENT, "",
                  THINGS(memory->growth.count - shown, "other line"));
    page->has_left_out |= shown < memory->growth.count;
}

void vrs_render_growth_in_brief(const struct vrs_memory_report *memory, FILE *out)
{
    const struct vrs_growing_site *entry = memory->growth.items;
    if (memory->growth.count)
        vrs_print(out, "    GROWING %s, allocated in %s\n",
                  rate_phrase(entry, memory->step_name).text,
                  entry->line ? vrs_frame_phrase(entry->line).text : "(no stack)");
}

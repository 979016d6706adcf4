#include "render/page.h"

#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

enum {
    NEARBY_SITES = 10
};

void vrs_render_stack(struct vrs_page *page, const vrs_stack *stack, size_t telling, int indent)
{
    size_t shown = vrs_min(stack->depth, page->options->depth);
    if (shown + 1 == stack->depth || shown + 1 == telling) /* as short as a line about it */
        shown++;
    if (!shown)
        vrs_print(page->out, "(no stack)\n");
    for (size_t i = 0; i < shown; i++)
        vrs_print(page->out, "%*s%s%s\n", i ? indent : 0, "",
                  vrs_frame_phrase(stack->frames[i]).text, i ? "" : vrs_folded_phrase(stack).text);
    if (telling >= shown && telling < stack->depth) {
        if (telling > shown)
            vrs_print(page->out, "%*s... %s\n", indent, "", THINGS(telling - shown, "frame"));
        vrs_print(page->out, "%*s%s\n", indent, "", vrs_frame_phrase(stack->frames[telling]).text);
        shown = telling + 1;
    }

    const char *cut = stack->end == VRS_STACK_TOO_DEEP     ? "cut at the frame limit"
                      : stack->end == VRS_STACK_UNWALKABLE ? "cut at code with no unwind table"
                                                           : "";
    if (shown < stack->depth)
        vrs_print(page->out, "%*s... %s%s%s\n", indent, "",
                  THINGS(stack->depth - shown, "more frame"), *cut ? ", " : "", cut);
    else if (*cut)
        vrs_print(page->out, "%*s... %s\n", indent, "", cut);
    page->has_left_out |= shown < stack->depth;
}

/* The first frame by which a site differs from all the others that are listed near it. */
static size_t telling_frame(const struct vrs_site *site, const struct vrs_site *listed,
                            size_t count)
{
    const vrs_stack *stack = site->stack;
    size_t position = (size_t)(site - listed), telling = 0;
    for (size_t i = vrs_excess(position, NEARBY_SITES); i < vrs_min(count, position + NEARBY_SITES);
         i++) {
        const vrs_stack *other = listed[i].stack;
        size_t same = 0;
        while (other != stack && other->autograd_node == stack->autograd_node &&
               same < vrs_min(stack->depth, other->depth) &&
               vrs_frames_read_alike(stack->frames[same], other->frames[same]))
            same++;
        telling = vrs_max(telling, same);
    }
    return telling;
}

void vrs_render_some_sites(struct vrs_page *page, const char *title, const struct vrs_sites *sites,
                           size_t omitted)
{
    if (!sites->count)
        return;
    vrs_print(page->out, "\n");
    vrs_print(page->out, "  %c%s\n", toupper(title[0]), title + 1);
    struct vrs_tally rest = sites->total;
    size_t shown = vrs_min(sites->count, page->options->top);
    for (const struct vrs_site *site = sites->items; site < sites->items + shown; site++) {
        vrs_print(page->out, "%12s %3d%% %16s  ", BYTES(site->tally.bytes),
                  vrs_percent(site->tally.bytes, sites->total.bytes),
                  THINGS(site->tally.blocks, "block"));
        vrs_render_stack(page, site->stack, telling_frame(site, sites->items, shown),
                         VRS_SITE_INDENT);
        rest.bytes -= site->tally.bytes;
        rest.blocks -= site->tally.blocks;
    }
    if (shown < sites->count + omitted)
        vrs_print(page->out, "%12s %3d%% %16s  from %s\n", BYTES(rest.bytes),
                  vrs_percent(rest.bytes, sites->total.bytes), THINGS(rest.blocks, "block"),
                  THINGS(sites->count + omitted - shown, "other site"));
    page->has_left_out |= shown < sites->count;
}

void vrs_render_sites(struct vrs_page *page, const char *title, const struct vrs_sites *sites)
{
    vrs_render_some_sites(page, title, sites, 0);
}

void vrs_render_other_ranges(size_t unshown, uint64_t omitted_entries, int indent, FILE *out)
{
    if (unshown)
        vrs_print(out, "%*sand %s more\n", indent, "", COUNT(unshown));
    if (omitted_entries)
        vrs_print(out, "  Left out: %s to ranges beyond the first %s names.\n",
                  THINGS(omitted_entries, "visit"), COUNT(VRS_MAX_RANGES));
}

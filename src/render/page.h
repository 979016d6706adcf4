/* The text report as it is being written, and the stacks and lists of sites that its parts share.
 */
#pragma once

#include "render/render.h"

enum {
    VRS_SITE_INDENT = 36
};

struct vrs_page {
    FILE *out;
    const struct vrs_text_options *options;
    const struct vrs_process_report *process;
    bool has_left_out; /* entries or frames, for lack of room */
};

static inline bool vrs_page_has_times(const struct vrs_page *page)
{
    return !(page->process->info.flags & VRS_PROCESS_NO_TIMES);
}

/* The first frame continues the current line. Frame number `telling` is shown however deep it is.
 */
void vrs_render_stack(struct vrs_page *page, const vrs_stack *stack, size_t telling, int indent);

void vrs_render_sites(struct vrs_page *page, const char *title, const struct vrs_sites *sites);

/* `omitted` is how many more sites there were, which the total includes. */
void vrs_render_some_sites(struct vrs_page *page, const char *title, const struct vrs_sites *sites,
                           size_t omitted);

/* The last lines of a table of ranges, if there are others than those shown. */
void vrs_render_other_ranges(size_t unshown, uint64_t omitted_entries, int indent, FILE *out);

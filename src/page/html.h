/* The report as one HTML file, whose size is bounded whatever the input. */
#pragma once

#include "import/traces.h"
#include "output/output.h"
#include "page/chronicle.h"

struct vrs_html {
    struct vrs_visitor visitor; /* build the report with this */
    struct vrs_visitor *first;  /* is shown each process before it; may be NULL */
    struct vrs_output output;
    struct vrs_page_limits limits;
    VRS_ARRAY(struct vrs_chronicle) chronicles;
};

#define VRS_HTML_NONE ((struct vrs_html){.output = VRS_OUTPUT_NONE})

/* Opens the output, so that a bad path is found before the traces are read. `path` is "-" for
 * stdout, and is not copied. Call vrs_html_deinit whatever this returns. */
vrs_status vrs_html_init(struct vrs_html *html, const char *path, const vrs_traces *traces,
                         struct vrs_visitor *first);
void vrs_html_deinit(struct vrs_html *html);

vrs_status vrs_html_write(struct vrs_html *html, const struct vrs_report *report);

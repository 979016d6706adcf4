/* The JSON in a page, as docs/formats/page-data.md describes it. */
#pragma once

#include "page/chronicle.h"

/* A zeroed one is empty. */
struct vrs_page_data {
    char *text;
    size_t bytes;
    size_t part_bytes[VRS_PART_COUNT];
};

void vrs_page_data_deinit(struct vrs_page_data *data);

/* `chronicles` are of some of the report's processes. Deinit `data` whatever this returns. */
vrs_status vrs_page_data_init(struct vrs_page_data *data, const struct vrs_report *report,
                              const struct vrs_chronicle *chronicles, size_t count,
                              size_t list_limit);

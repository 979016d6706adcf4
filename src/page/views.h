/* The keys that the page's views are drawn from. `json` must be one that refers to stacks. */
#pragma once

#include "output/json.h"
#include "page/chronicle.h"

void vrs_write_page_sites(struct vrs_json *json, const struct vrs_history *history);
void vrs_write_page_columns(struct vrs_json *json, const struct vrs_history *history);
void vrs_write_page_snapshots(struct vrs_json *json, const struct vrs_history *history);
void vrs_write_page_maps(struct vrs_json *json, const struct vrs_history *history);
void vrs_write_page_lanes(struct vrs_json *json, const struct vrs_chronicle *chronicle);

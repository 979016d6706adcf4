/* What `vramscope pack` says of a packing. */
#pragma once

#include <stdio.h>
#include <vramscope/pack.h>

/* `capacity_bytes` is 0 if there was none. */
void vrs_render_packing_text(const vrs_packing *packing, uint64_t capacity_bytes, FILE *out);
vrs_status vrs_render_packing_json(const vrs_packing *packing, uint64_t capacity_bytes, FILE *out);

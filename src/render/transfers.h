#pragma once

#include "render/page.h"

/* The traffic between the page's process and its devices, and what of it could be spared. */
void vrs_render_transfers(struct vrs_page *page);

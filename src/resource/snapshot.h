#pragma once

#include "resource/block_table.h"

#include <vramscope/tracking.h>

vrs_status vrs_snapshot_create(struct vrs_block_table *table, vrs_snapshot **out);

/* Kernels' names, by the host stub or the handle that launches them. */
#pragma once

#include "common.h"

/* 0 when unknown. It takes no lock. */
vrs_id kernel_name(const void *kernel);

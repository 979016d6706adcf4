/* Each parser, as something to throw bytes at. A target aborts if one of its promises is broken. */
#pragma once

#include "base/common.h"

/* Splits one input into the several files of a run. */
#define FUZZ_FILE_BREAK "--next file--"

/* `name` is an importer's, or "any" for whatever the content is taken for. Returns whether the
 * input was accepted. */
bool fuzz_target_run(const char *name, const uint8_t *data, size_t size);

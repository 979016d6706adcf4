/* Number types as files name them. Each gives NULL for one that is not known. */
#pragma once

#include <vramscope/checkpoint.h>

const vrs_number_type *vrs_number_type_of_gguf(uint32_t code);
const vrs_number_type *vrs_number_type_of_safetensors(const char *name, size_t length);

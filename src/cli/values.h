/* The value of the option that is being parsed. One that will not do ends the program. */
#pragma once

#include "base/common.h"

#include <argp.h>

/* Says "--OPTION takes WHAT, not 'TEXT'". */
_Noreturn VRS_PRINTF(3) void vrs_refuse_value(struct argp_state *state, const char *text,
                                              const char *what, ...);

/* Its index among the choices of the option's term. Capitals do not matter. */
size_t vrs_choice_value(struct argp_state *state, const char *text);

uint64_t vrs_number_value(struct argp_state *state, const char *text, uint64_t least,
                          uint64_t most);

/* "8192", "128k" or "1.5B", where k is `thousand`. It is at least 1. */
uint64_t vrs_count_value(struct argp_state *state, const char *text, double thousand,
                         uint64_t most);

/* "7" or "0x7f00d000" */
uint64_t vrs_handle_value(struct argp_state *state, const char *text);

uint64_t vrs_size_value(struct argp_state *state, const char *text, uint64_t least_bytes,
                        uint64_t most_bytes);

/* Nanoseconds; UINT64_MAX for "inf", and for whatever is as good as that. */
uint64_t vrs_time_value(struct argp_state *state, const char *text);

/* Whole numbers, as programs and spreadsheets write them. */
#pragma once

#include "base/common.h"

enum vrs_number_fault {
    VRS_NUMBER_OK,
    VRS_NUMBER_MALFORMED, /* or negative, or a fraction */
    VRS_NUMBER_TOO_LARGE,
    VRS_NUMBER_ROUNDED,   /* its last digits are lost: 8.16E+14 */
    VRS_NUMBER_AMBIGUOUS, /* 1.000, where the decimal mark is not known */
};

/* Takes 1024, 0x400, 1024.0, 1.024E+03, and groups of thousands. `decimal_mark` is '.' or ',', or
 * 0 if it may be either. */
enum vrs_number_fault vrs_parse_whole(const char *text, char decimal_mark, uint64_t *out);

/* Moves `*text` past plain digits. False if there are none, or too many. */
bool vrs_take_digits(const char **text, uint64_t *out);

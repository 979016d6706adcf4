/* Numbers as people read them. Each result is a temporary: use its `text` within the statement. */
#pragma once

#include "base/common.h"

struct vrs_label {
    char text[40];
};

struct vrs_label vrs_bytes_label(uint64_t bytes); /* "512 B", "1.50 MiB", "96.0 GiB" */
struct vrs_label vrs_time_label(uint64_t ns);     /* "40 ns", "1.25 ms", "3 h 02 min" */
struct vrs_label vrs_count_label(uint64_t count); /* "20,002" */

/* "1 block", "2,016 blocks", "3 copies" */
struct vrs_label vrs_things_label(uint64_t count, const char *noun);

/* Reads "4096", "24G", "24 GiB" or "1.5gb", in either case, and drops a fraction of a byte. As in
 * GNU's tools, G and GiB are powers of 1024, and GB is a power of 1000. False if it is no size. */
VRS_MUST_CHECK bool vrs_parse_size(const char *text, uint64_t *out_bytes);

#define BYTES(bytes) (vrs_bytes_label(bytes).text)
#define DURATION(ns) (vrs_time_label(ns).text)
#define COUNT(count) (vrs_count_label(count).text)
#define THINGS(count, noun) (vrs_things_label(count, noun).text)

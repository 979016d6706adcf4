/* What a file's name says of it, beside the names of the files that are being read. */
#pragma once

#include "base/map.h"

/* A zeroed one knows no names. */
struct vrs_kin {
    struct vrs_map names;
};

void vrs_kin_deinit(struct vrs_kin *kin);

/* False when out of memory. */
bool vrs_kin_add(struct vrs_kin *kin, const char *path);

/* Whether a known path differs from this one only in its digits: rank0.json for rank12.json. */
bool vrs_kin_has_sibling(const struct vrs_kin *kin, const char *path);

/* Whether run1.sqlite is known for run2.nsys-rep, say, and run2.sqlite is not. */
bool vrs_kin_lacks_export(const struct vrs_kin *kin, const char *path);

/* Whether log.csv is known for log.csv.gz or log.csv.zst. */
bool vrs_kin_has_unpacked(const struct vrs_kin *kin, const char *path);

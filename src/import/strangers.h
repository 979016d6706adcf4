/* Files that people will try and that no importer reads. Each is named, with what to do instead. */
#pragma once

#include "input/infile.h"

/* Whether it is an archive, or in an encoding that was not undone. What is inside may show through,
 * and be taken for the file itself. */
bool vrs_is_wrapped(const struct vrs_infile *file);

/* VRS_OK if the file is none of those that we know. VRS_ERROR_UNSUPPORTED if it is a profiler's,
 * and so may be what the user means by naming its folder; else VRS_ERROR_FORMAT. */
vrs_status vrs_refuse_stranger(const struct vrs_infile *file);

/* For a file that nobody knows. */
vrs_status vrs_refuse_unknown(const struct vrs_infile *file);

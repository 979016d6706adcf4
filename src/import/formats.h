/* The importers, and which of them a file is for. */
#pragma once

#include "import/importer.h"

/* NULL for a name that no importer has. */
const struct vrs_importer *vrs_importer_named(const char *name);

/* Gives NULL for a trace of our own. VRS_ERROR_FORMAT says what the file is instead. */
vrs_status vrs_recognise(struct vrs_infile *file, bool was_named, const struct vrs_importer **out);

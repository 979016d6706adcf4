#include "import/formats.h"

#include "base/error.h"
#include "import/strangers.h"

/* X(name) for each `const struct vrs_importer vrs_name_importer`. */
#define IMPORTERS(X) X(nsys) X(rocpd) X(snapshot) X(kineto) X(rocprofv3) X(rmm) X(roctracer)

#define DECLARE(name) extern const struct vrs_importer vrs_##name##_importer;
#define LIST(name) &vrs_##name##_importer,
IMPORTERS(DECLARE)
static const struct vrs_importer *const importers[] = {IMPORTERS(LIST) NULL};

const struct vrs_importer *vrs_importer_named(const char *name)
{
    const struct vrs_importer *const *importer = importers;
    while (*importer && strcmp((*importer)->name, name) != 0)
        importer++;
    return *importer;
}

/* The suffix counts too, so that a trace with a ruined header gets the reader's own complaint. */
static bool is_our_own(const struct vrs_infile *file)
{
    return vrs_starts_with(file->at, VRS_FILE_MAGIC) || vrs_ends_with(file->path, VRS_FILE_SUFFIX);
}

vrs_status vrs_recognise(struct vrs_infile *file, bool was_named, const struct vrs_importer **out)
{
    *out = NULL;
    if (vrs_starts_with(file->at, VRS_FILE_MAGIC))
        return VRS_OK;
    if (vrs_is_wrapped(file))
        return vrs_refuse_stranger(file);
    const struct vrs_importer *likeliest = NULL;
    for (const struct vrs_importer *const *importer = importers; *importer; importer++) {
        enum vrs_likeness likeness = (*importer)->recognise(file);
        if (likeness == VRS_SURELY) {
            *out = *importer;
            return VRS_OK;
        }
        if (likeness == VRS_MAYBE && !likeliest)
            likeliest = *importer;
    }
    if (is_our_own(file))
        return VRS_OK;
    vrs_status status = vrs_refuse_stranger(file);
    if (status != VRS_OK)
        return status;
    *out = likeliest;
    return likeliest && was_named ? VRS_OK : vrs_refuse_unknown(file);
}

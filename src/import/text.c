#include "import/text.h"

#include "base/units.h"

#include <inttypes.h>

void vrs_warn_of_damage(struct vrs_builder *builder, const char *path,
                        struct vrs_text_damage damage)
{
    if (damage.cut_line) {
        builder->trace->process.is_intact = false;
        vrs_trace_warn(builder->trace,
                       "%s is cut short in line %" PRIu64 ". The lines before it were read.",
                       vrs_file_name(path), damage.cut_line);
    }
    if (damage.stray_lines)
        vrs_trace_warn(builder->trace,
                       "%s has %s that could not be read as a record, from line %" PRIu64 " on.",
                       vrs_file_name(path), THINGS(damage.stray_lines, "line"),
                       damage.first_stray_line);
}

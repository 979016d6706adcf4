/* What the importers of text files tell the user about the parts that they could not read. */
#pragma once

#include "import/builder.h"
#include "input/sheet.h"

/* A zeroed one says that nothing was wrong. */
struct vrs_text_damage {
    uint64_t cut_line;
    uint64_t stray_lines, first_stray_line;
};

static inline struct vrs_text_damage vrs_sheet_damage(const struct vrs_sheet *sheet)
{
    return (struct vrs_text_damage){sheet->cut_line, sheet->stray_lines, sheet->first_stray_line};
}

void vrs_warn_of_damage(struct vrs_builder *builder, const char *path,
                        struct vrs_text_damage damage);

/* Two kernels, "brief" and "lasting", that spin for as many nanoseconds as their argument says. */
#pragma once

#define SPINNING_KERNEL(name)                    \
    ".visible .entry " name "(.param .u64 ns)\n" \
    "{\n"                                        \
    "    .reg .u64 %end, %now;\n"                \
    "    .reg .pred %early;\n"                   \
    "    ld.param.u64 %end, [ns];\n"             \
    "    mov.u64 %now, %globaltimer;\n"          \
    "    add.u64 %end, %end, %now;\n"            \
    "again:\n"                                   \
    "    mov.u64 %now, %globaltimer;\n"          \
    "    setp.lt.u64 %early, %now, %end;\n"      \
    "    @%early bra again;\n"                   \
    "    ret;\n"                                 \
    "}\n"

static const char ptx[] = ".version 7.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n" SPINNING_KERNEL("brief") SPINNING_KERNEL("lasting");

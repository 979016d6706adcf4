#include "support.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    LINE_BYTES = 4200
};

void notify(const char *format, ...)
{
    char text[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    vrs_record_notice(text);
}

void tell(vrs_finding_fn *say, vrs_finding finding, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    say(finding, line);
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        RECORD(VRS_EVENT_LOST, vrs_lost_event, .count = 1);
    return memory;
}

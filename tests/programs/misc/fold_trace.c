/* fold_trace IN OUT.vrs HORIZON_NS...: folds a trace up to the last horizon, writing the folded part
 * at each. A horizon that ends in "r" has a new fold resume from what was written. OUT gets only the
 * events, all in one lane, with no definitions: the tests put the file together. */
#include "fold/fold.h"
#include "trace/encode.h"

#include <stdio.h>

typedef VRS_ARRAY(vrs_event) events;

static void require(bool holds)
{
    if (!holds) {
        fprintf(stderr, "fold_trace: %s\n", vrs_last_error());
        exit(1);
    }
}

static bool keep(void *list, const vrs_event *event)
{
    vrs_event copy = *event;
    copy.text = event->text ? strdup(event->text) : NULL;
    return vrs_array_push((events *)list, copy);
}

static void clear(events *list)
{
    vrs_array_each(event, list)
        free((void *)(uintptr_t)event->text);
    vrs_array_deinit(list);
}

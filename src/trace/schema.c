/* Which fields of each event are more than plain numbers. */
#include "trace/format.h"

#define FIELDS(type) (sizeof(type) / sizeof(uint64_t))
#define AT(type, field) [offsetof(type, field) / sizeof(uint64_t)]

#define BLOCK_FIELDS(type) AT(type, heap) = VRS_FIELD_HEAP, AT(type, block) = VRS_FIELD_BLOCK

static const struct vrs_event_schema schemas[] = {
    [VRS_EVENT_ALLOC] = {FIELDS(vrs_alloc_event),
                         false,
                         {
                             BLOCK_FIELDS(vrs_alloc_event),
                             AT(vrs_alloc_event, stack) = VRS_FIELD_STACK,
                         }},
    [VRS_EVENT_FREE] = {FIELDS(vrs_free_event), false, {BLOCK_FIELDS(vrs_free_event)}},
    [VRS_EVENT_MAP] = {FIELDS(vrs_map_event), false, {BLOCK_FIELDS(vrs_map_event)}},
    [VRS_EVENT_UNMAP] = {FIELDS(vrs_map_event), false, {BLOCK_FIELDS(vrs_map_event)}},
    [VRS_EVENT_FAILURE] = {FIELDS(vrs_failure_event),
                           false,
                           {
                               AT(vrs_failure_event, heap) = VRS_FIELD_HEAP,
                               AT(vrs_failure_event, stack) = VRS_FIELD_STACK,
                               AT(vrs_failure_event, limit_name) = VRS_FIELD_NAME,
                               AT(vrs_failure_event, error_name) = VRS_FIELD_NAME,
                           }},
    [VRS_EVENT_HEAP_TOTALS] = {FIELDS(vrs_heap_totals_event),
                               false,
                               {
                                   AT(vrs_heap_totals_event, heap) = VRS_FIELD_HEAP,
                                   AT(vrs_heap_totals_event, as_of_ns) = VRS_FIELD_TIME,
                               }},
    [VRS_EVENT_HEAP_END] = {FIELDS(vrs_heap_end_event), false, {VRS_FIELD_HEAP}},
    [VRS_EVENT_SAMPLE] = {FIELDS(vrs_sample_event), false, {VRS_FIELD_DEVICE}},
    [VRS_EVENT_CALL] = {FIELDS(vrs_call_event),
                        false,
                        {
                            AT(vrs_call_event, function) = VRS_FIELD_FUNCTION,
                            AT(vrs_call_event, start_ns) = VRS_FIELD_TIME,
                            AT(vrs_call_event, result) = VRS_FIELD_SIGNED,
                            AT(vrs_call_event, stack) = VRS_FIELD_STACK,
                        }},
    [VRS_EVENT_ACTIVITY] = {FIELDS(vrs_activity_event),
                            false,
                            {
                                AT(vrs_activity_event, device) = VRS_FIELD_DEVICE,
                                AT(vrs_activity_event, start_ns) = VRS_FIELD_TIME,
                                AT(vrs_activity_event, end_ns) = VRS_FIELD_TIME,
                                AT(vrs_activity_event, name) = VRS_FIELD_NAME,
                                AT(vrs_activity_event, stack) = VRS_FIELD_STACK,
                            }},
    [VRS_EVENT_RANGE_BEGIN] = {FIELDS(vrs_range_event), true, {0}},
    [VRS_EVENT_RANGE_END] = {FIELDS(vrs_range_event), false, {0}},
    [VRS_EVENT_LOST] = {FIELDS(vrs_lost_event), false, {0}},
    [VRS_EVENT_THREAD] = {FIELDS(vrs_thread_event), false, {0}},
    [VRS_EVENT_SUMMARY] = {FIELDS(vrs_summary_event), true, {0}},
};

const struct vrs_event_schema *vrs_event_schema(unsigned type)
{
    return &schemas[type < VRS_COUNT(schemas) ? type : 0];
}

#include "records.h"

#include "calls.h"
#include "devices.h"
#include "launches.h"
#include "pools.h"

enum {
    VERSION_OF_12_6 = 24,
    VERSION_OF_13_1 = 130100,
    CLOCK_SLACK_NS = 10000,
};

struct decoding {
    bool may_ask_driver;
    uint64_t clock_offset_ns; /* CUPTI's clock less the trace's */
    uint64_t latest_ns;       /* that a record can have, on the trace's */
};

static bool has_our_clock;
static _Atomic uint64_t kernel_records, dropped_records;

static uint64_t trace_clock(void)
{
    return vrs_now_ns();
}

/* From 12.6 to 13.0, CUPTI gives some kernels no times if it has a clock of its client's. */
void share_clock(void)
{
    bool is_faulty = cupti.version >= VERSION_OF_12_6 && cupti.version < VERSION_OF_13_1;
    has_our_clock = !is_faulty &&
                    CUPTI_TRY("CUDA's device times are converted from another clock, and may drift",
                              ActivityRegisterTimestampCallback, trace_clock);
}

/* By the tightest of a few comparisons. It stays as it is until the clocks have drifted apart, so
 * that the records of two buffers are not shifted against each other for nothing. */
static uint64_t clock_offset_ns(void)
{
    static _Atomic uint64_t settled_ns;
    uint64_t offset_ns = settled_ns, doubt_ns = UINT64_MAX, theirs_ns;
    for (int i = 0; i < 5 && !has_our_clock && cupti.GetTimestamp; i++) {
        uint64_t before_ns = vrs_now_ns();
        bool is_read = cupti.GetTimestamp(&theirs_ns) == CUPTI_SUCCESS;
        uint64_t span_ns = vrs_now_ns() - before_ns;
        if (is_read && span_ns < doubt_ns) {
            doubt_ns = span_ns;
            offset_ns = theirs_ns - before_ns - span_ns / 2;
        }
    }
    if (llabs((long long)(offset_ns - settled_ns)) > CLOCK_SLACK_NS)
        settled_ns = offset_ns;
    return settled_ns;
}

/* 0 when unknown, as for work that had not finished. */
static uint64_t time_of(const struct decoding *decoding, uint64_t stamp)
{
    uint64_t time_ns = stamp ? stamp - decoding->clock_offset_ns : 0;
    if (time_ns <= decoding->latest_ns)
        return time_ns;
    notify("Some CUDA records have no times: another profiler seems to have set CUPTI's clock.");
    return 0;
}

/* What every record of work has, each kind at its own offsets. */
struct work {
    uint64_t start, end;
    uint32_t device, stream;
    struct launch launch;
};

#define WORK_OF(record)                                                                    \
    ((struct work){(record)->start, (record)->end, (record)->deviceId, (record)->streamId, \
                   recall_launch((record)->correlationId)})

static void record_work(const struct decoding *decoding, struct work work, vrs_activity_event event)
{
    const struct launch *launch = &work.launch;
    event.device = define_device((int)work.device, decoding->may_ask_driver);
    event.start_ns = time_of(decoding, work.start);
    event.end_ns = time_of(decoding, work.end);
    if (!event.start_ns || event.end_ns < event.start_ns)
        event.start_ns = event.end_ns = 0;
    event.call = launch->call;
    event.stack = launch->stack;
    event.stream = launch->call && launch->stream != NO_STREAM ? launch->stream : work.stream;
    if (event.kind != VRS_ACTIVITY_KERNEL) {
        event.name =
            launch->name ?: vrs_define_name(event.kind == VRS_ACTIVITY_COPY ? "memcpy" : "memset");
        event.source = launch->source;
        event.destination = launch->destination;
    }
    if (event.device)
        vrs_record(VRS_EVENT_ACTIVITY, &event, sizeof event);
    else
        RECORD(VRS_EVENT_LOST, vrs_lost_event, 1, VRS_EVENT_ACTIVITY);
}

static vrs_direction direction_of(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return VRS_DIRECTION_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return VRS_DIRECTION_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
        return VRS_DIRECTION_WITHIN_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return VRS_DIRECTION_WITHIN_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return VRS_DIRECTION_BETWEEN_DEVICES;
    default:
        return VRS_DIRECTION_UNKNOWN;
    }
}

static vrs_endpoint endpoint_of(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
        return VRS_ENDPOINT_PAGEABLE;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
        return VRS_ENDPOINT_PINNED;
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
        return VRS_ENDPOINT_DEVICE;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
        return VRS_ENDPOINT_MANAGED;
    default:
        return VRS_ENDPOINT_UNKNOWN;
    }
}

static void decode_kernel(const struct decoding *decoding, const kernel_record *record)
{
    kernel_records++;
    record_work(decoding, WORK_OF(record),
                (vrs_activity_event){VRS_ACTIVITY_KERNEL, .name = vrs_define_name(record->name)});
}

static void decode_copy(const struct decoding *decoding, const copy_record *record)
{
    struct work work = WORK_OF(record);
    if (!work.launch.call && record->runtimeCorrelationId)
        work.launch = recall_launch(record->runtimeCorrelationId);
    record_work(decoding, work,
                (vrs_activity_event){VRS_ACTIVITY_COPY, .bytes = record->bytes,
                                     .direction = direction_of(record->copyKind),
                                     .source_kind = endpoint_of(record->srcKind),
                                     .destination_kind = endpoint_of(record->dstKind)});
}

static void decode_peer_copy(const struct decoding *decoding, const peer_copy_record *record)
{
    record_work(decoding, WORK_OF(record),
                (vrs_activity_event){VRS_ACTIVITY_COPY, .bytes = record->bytes,
                                     .direction = VRS_DIRECTION_BETWEEN_DEVICES});
}

static void decode_memset(const struct decoding *decoding, const memset_record *record)
{
    record_work(decoding, WORK_OF(record),
                (vrs_activity_event){VRS_ACTIVITY_MEMSET, .bytes = record->bytes});
}

/* The block itself came through a callback, with its stack. */
static void decode_memory(const struct decoding *decoding, const memory_record *record)
{
    if (record->memoryPoolConfig.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL)
        note_pool_record(record->correlationId, record->memoryPoolConfig.address,
                         record->memoryPoolConfig.pool.size, time_of(decoding, record->timestamp));
}

static void decode_pool(const struct decoding *decoding, const pool_record *record)
{
    bool is_gone =
        record->memoryPoolOperationType == CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED;
    if (record->memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL)
        note_pool_record(record->correlationId, record->address, is_gone ? 0 : record->size,
                         time_of(decoding, record->timestamp));
}

static void decode(const struct decoding *decoding, const CUpti_Activity *record)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        decode_kernel(decoding, (const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        decode_copy(decoding, (const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        decode_peer_copy(decoding, (const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        decode_memset(decoding, (const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        decode_memory(decoding, (const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
        decode_pool(decoding, (const void *)record);
        break;
    default: /* one that another tool enabled */
        break;
    }
}

static void count_as_dropped(size_t count)
{
    dropped_records += count;
    if (count)
        RECORD(VRS_EVENT_LOST, vrs_lost_event, count, VRS_EVENT_ACTIVITY);
}

void decode_buffer(uint8_t *buffer, size_t size, bool may_ask_driver)
{
    struct decoding decoding = {may_ask_driver, clock_offset_ns(),
                                vrs_now_ns() + 60000 * NS_PER_MS};
    CUpti_Activity *record = NULL;
    CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    while (size && (result = cupti.ActivityGetNextRecord(buffer, size, &record)) == CUPTI_SUCCESS)
        decode(&decoding, record);
    if (result == CUPTI_ERROR_MAX_LIMIT_REACHED)
        return;
    count_as_dropped(1);
    cupti_succeeded("cuptiActivityGetNextRecord", result,
                    "The rest of a buffer of CUDA records was lost, and is counted as one");
}

void drop_buffer(uint8_t *buffer, size_t size)
{
    size_t count = 0;
    for (CUpti_Activity *record = NULL;
         size && cupti.ActivityGetNextRecord(buffer, size, &record) == CUPTI_SUCCESS;)
        count++;
    count_as_dropped(count);
}

void count_dropped_records(void)
{
    size_t count = 0;
    if (CUPTI_TRY("Dropped CUDA records were not counted", ActivityGetNumDroppedRecords, NULL, 0,
                  &count))
        count_as_dropped(count);
}

void explain_missing_records(void)
{
    if (!dropped_records && kernel_records < launched_kernels() / 2)
        notify(
            "CUPTI gave no record of most kernels. Another profiler, such as torch.profiler, may "
            "have taken its buffers: to leave CUPTI to that one, add --backends without cuda.");
}

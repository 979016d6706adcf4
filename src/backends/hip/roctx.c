/* ROCTx ranges, from libroctx64 or librocprofiler-sdk-roctx. Other tools still get them. */
#include "library.h"

/* Keeps ROCTx's ids, which may begin at 0, apart from those of other sources. */
#define RANGE_BITS (UINT64_C(5) << 61)

static struct directory callers;
static struct library roctx = {"roctx", .callers = &callers};

/* A library may call its own functions, or pass a range on to the other. */
static __thread unsigned depth;

static void *find(struct original *original, const void *caller)
{
    bool is_foreign;
    depth++;
    return find_original(&roctx, original, caller, &is_foreign);
}

static void leave(vrs_event_type type, uint64_t range, const char *name)
{
    if (--depth == 0 && is_recorded())
        vrs_record_text(type, &(vrs_range_event){range}, sizeof(vrs_range_event), name);
}

VRS_API int roctxRangePushA(const char *message);
int roctxRangePushA(const char *message)
{
    static struct original original = {"roctxRangePushA"};
    int (*real)(const char *) = find(&original, CALLER);
    int level = real ? real(message) : 0;
    leave(VRS_EVENT_RANGE_BEGIN, 0, message ?: "");
    return level;
}

VRS_API int roctxRangePop(void);
int roctxRangePop(void)
{
    static struct original original = {"roctxRangePop"};
    int (*real)(void) = find(&original, CALLER);
    int level = real ? real() : 0;
    leave(VRS_EVENT_RANGE_END, 0, NULL);
    return level;
}

VRS_API uint64_t roctxRangeStartA(const char *message);
uint64_t roctxRangeStartA(const char *message)
{
    static struct original original = {"roctxRangeStartA"};
    static _Atomic uint64_t last_id;
    uint64_t (*real)(const char *) = find(&original, CALLER);
    uint64_t id = real ? real(message) : ++last_id;
    leave(VRS_EVENT_RANGE_BEGIN, RANGE_BITS | id, message ?: "");
    return id;
}

VRS_API void roctxRangeStop(uint64_t id);
void roctxRangeStop(uint64_t id)
{
    static struct original original = {"roctxRangeStop"};
    void (*real)(uint64_t) = find(&original, CALLER);
    if (real)
        real(id);
    leave(VRS_EVENT_RANGE_END, RANGE_BITS | id, NULL);
}

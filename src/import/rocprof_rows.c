#include "import/rocprof_rows.h"

#include "base/error.h"
#include "import/rocm.h"
#include "input/number.h"

#include <inttypes.h>
#include <strings.h>

/* The later names are those of rocprof and rocprofv2. */
#define COLUMNS(X)                         \
    X(START, "Start_Timestamp|BeginNs")    \
    X(END, "End_Timestamp|EndNs")          \
    X(DOMAIN, "Domain")                    \
    X(FUNCTION, "Function")                \
    X(OPERATION, "Operation")              \
    X(KERNEL, "Kernel_Name")               \
    X(DIRECTION, "Direction")              \
    X(AGENT, "Agent_Id")                   \
    X(GPU, "Gpu_Id")                       \
    X(SOURCE, "Source_Agent_Id")           \
    X(DESTINATION, "Destination_Agent_Id") \
    X(PID, "Process_Id|pid")               \
    X(THREAD, "Thread_Id|tid")             \
    X(QUEUE, "Queue_Id")                   \
    X(STREAM, "Stream_Id")                 \
    X(CALL, "Correlation_Id")              \
    X(ADDRESS, "Address")                  \
    X(SIZE, "Allocation_Size|Bytes")       \
    X(SCRATCH_FLAGS, "Alloc_Flags")        \
    X(NODE, "Node_Id")                     \
    X(LOGICAL_NODE, "Logical_Node_Id")     \
    X(AGENT_TYPE, "Agent_Type")            \
    X(NAME, "Name")                        \
    X(PRODUCT, "Product_Name")             \
    X(PCI_LOCATION, "Location_Id")         \
    X(COUNTER, "Counter_Name")             \
    X(TOTAL_DURATION, "TotalDurationNs")

#define ENUMERATE(column, names) column,
#define LIST(column, names) names,
enum {
    COLUMNS(ENUMERATE)
};
static const char *const column_names[] = {COLUMNS(LIST)};

enum table {
    NO_TABLE,
    STATISTICS,
    COUNTERS,
    UNTIMED,
    AGENTS,
    KERNELS,
    COPIES,
    BLOCKS,
    SCRATCH,
    CALLS
};

#define MAX_AGENTS 1024
#define HAS(column) (UINT64_C(1) << (column))

static enum table table_of(uint64_t columns)
{
    static const struct {
        uint64_t columns;
        enum table table;
    } marks[] = {
        {HAS(NAME) | HAS(TOTAL_DURATION), STATISTICS},
        {HAS(KERNEL) | HAS(COUNTER), COUNTERS},
        {HAS(NODE) | HAS(AGENT_TYPE), AGENTS},
        {HAS(KERNEL) | HAS(START), KERNELS},
        {HAS(KERNEL) | HAS(GPU), UNTIMED},
        {HAS(DIRECTION) | HAS(START), COPIES},
        {HAS(OPERATION) | HAS(SCRATCH_FLAGS), SCRATCH},
        {HAS(OPERATION) | HAS(ADDRESS) | HAS(START), BLOCKS},
        {HAS(DOMAIN) | HAS(FUNCTION) | HAS(START), CALLS},
        /* One of the above has been deleted, and the first row's error will name it. */
        {HAS(KERNEL) | HAS(END), KERNELS},
        {HAS(AGENT) | HAS(QUEUE) | HAS(START), KERNELS},
        {HAS(SOURCE) | HAS(DESTINATION) | HAS(END), COPIES},
        {HAS(SIZE) | HAS(AGENT) | HAS(END), BLOCKS},
        {HAS(FUNCTION) | HAS(CALL) | HAS(END), CALLS},
        {HAS(DOMAIN) | HAS(CALL) | HAS(END), CALLS},
    };
    for (size_t i = 0; i < VRS_COUNT(marks); i++)
        if ((columns & marks[i].columns) == marks[i].columns)
            return marks[i].table;
    return NO_TABLE;
}

static bool is_header(uint64_t columns)
{
    return table_of(columns) != NO_TABLE;
}

static const struct vrs_sheet_format format = {column_names, VRS_COUNT(column_names), is_header};

enum vrs_rocprof_content vrs_rocprof_content(const struct vrs_infile *file)
{
    enum table table = table_of(vrs_sheet_preview(file, &format));
    return table == NO_TABLE     ? VRS_ROCPROF_NOTHING
           : table == STATISTICS ? VRS_ROCPROF_STATISTICS
           : table == COUNTERS   ? VRS_ROCPROF_COUNTERS
           : table == UNTIMED    ? VRS_ROCPROF_UNTIMED
           : table == AGENTS     ? VRS_ROCPROF_AGENTS
                                 : VRS_ROCPROF_TRACE;
}

void vrs_rocprof_rows_deinit(struct vrs_rocprof_rows *rows)
{
    vrs_array_deinit(&rows->rows);
    vrs_array_deinit(&rows->files);
    vrs_array_deinit(&rows->agents);
    vrs_map_deinit(&rows->names);
    vrs_arena_deinit(&rows->arena);
}

static const char *keep_name(struct vrs_rocprof_rows *rows, const char *text)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, text);
    const char *name = vrs_map_get_pointer(&rows->names, key.low, key.high);
    if (!name && (name = vrs_arena_string(&rows->arena, text)) &&
        !vrs_map_put(&rows->names, key.low, key.high, (uintptr_t)name))
        rows->arena.exhausted = true;
    return name;
}

/* A row without one may be a spreadsheet's totals. */
static const char *read_name(struct vrs_sheet *sheet, size_t column)
{
    const char *name = vrs_sheet_text(sheet, column);
    if (!*name && !vrs_sheet_blame_cut(sheet, column))
        vrs_sheet_refuse(sheet, column, "");
    return name;
}

static struct vrs_agent_name read_agent_name(struct vrs_sheet *sheet, size_t column)
{
    const char *text = vrs_sheet_text(sheet, column);
    if (!*text)
        return (struct vrs_agent_name){VRS_NO_AGENT};
    enum vrs_agent_count among = column == GPU ? VRS_AMONG_GPUS : VRS_AMONG_ALL;
    if (strncasecmp(text, "Agent", 5) == 0) {
        text += 5;
    } else if (strncasecmp(text, "GPU", 3) == 0 || strncasecmp(text, "CPU", 3) == 0) {
        among = strchr("Gg", *text) ? VRS_AMONG_GPUS : VRS_AMONG_CPUS;
        text += 3;
    }
    uint64_t number = 0;
    if ((vrs_parse_whole(text + strspn(text, " "), '.', &number) || number > UINT32_MAX) &&
        !vrs_sheet_blame_cut(sheet, column))
        vrs_sheet_refuse(sheet, column,
                         "is not an agent like \"Agent 4\". Correct it, or remove the line");
    return (struct vrs_agent_name){among, (uint32_t)number};
}

static bool read_agent(struct vrs_rocprof_rows *rows, struct vrs_sheet *sheet)
{
    struct vrs_agent agent = {vrs_sheet_number(sheet, NODE)};
    agent.logical_node = vrs_sheet_number_or(sheet, LOGICAL_NODE, agent.node);
    agent.is_gpu = strcasecmp(vrs_sheet_text(sheet, AGENT_TYPE), "GPU") == 0;
    const char *name = vrs_sheet_text(sheet, *vrs_sheet_text(sheet, PRODUCT) ? PRODUCT : NAME);
    agent.name = *name ? keep_name(rows, name) : NULL;
    uint64_t location = vrs_sheet_number_or(sheet, PCI_LOCATION, 0);
    if (location)
        agent.pci_address = vrs_arena_format(
            &rows->arena, "%04" PRIx64 ":%02" PRIx64 ":%02" PRIx64 ".%" PRIx64,
            vrs_sheet_number_or(sheet, DOMAIN, 0), location >> 8, location >> 3 & 31, location & 7);
    if (rows->agents.count == MAX_AGENTS)
        vrs_sheet_refuse(sheet, NODE,
                         "is one agent too many for a real machine. Give one run's file");
    return !vrs_sheet_is_sound(sheet) || vrs_array_push(&rows->agents, agent);
}

/* False for an operation that changes nothing. */
static bool read_memory(struct vrs_sheet *sheet, enum table table, struct vrs_rocprof_row *row)
{
    const char *operation = vrs_sheet_text(sheet, OPERATION);
    const char *last_word = strrchr(operation, '_');
    last_word = last_word ? last_word + 1 : operation;
    row->is_free = strcasecmp(last_word, "FREE") == 0 || strcasecmp(last_word, "RECLAIM") == 0;
    if (strcasecmp(last_word, "NONE") == 0)
        return false;
    if (!row->is_free && strncasecmp(last_word, "ALLOC", 5) != 0 &&
        !vrs_sheet_blame_cut(sheet, OPERATION))
        vrs_sheet_refuse(sheet, OPERATION, "is neither an allocation nor a free. Remove the line");
    row->kind = table == SCRATCH                ? VRS_ROCPROF_SCRATCH
                : strcasestr(operation, "VMEM") ? VRS_ROCPROF_HANDLE
                                                : VRS_ROCPROF_BLOCK;
    row->block = vrs_sheet_number(sheet, table == SCRATCH ? QUEUE : ADDRESS);
    row->bytes = row->is_free ? 0 : vrs_sheet_number(sheet, SIZE);
    return true;
}

/* False for a marker that is not a range: a mark, or a call of ROCTx itself. */
static bool read_call(struct vrs_rocprof_rows *rows, struct vrs_sheet *sheet,
                      struct vrs_rocprof_row *row)
{
    const char *name = vrs_sheet_text(sheet, FUNCTION);
    if (!vrs_sheet_has(sheet, DOMAIN) || !vrs_sheet_has(sheet, FUNCTION))
        vrs_sheet_refuse(sheet, vrs_sheet_has(sheet, DOMAIN) ? FUNCTION : DOMAIN, "");
    bool is_marker = strncasecmp(vrs_sheet_text(sheet, DOMAIN), "MARKER", 6) == 0;
    if (is_marker && (row->start_ns == row->end_ns || vrs_starts_with(name, "roctx")))
        return false;
    if (!is_marker)
        name = read_name(sheet, FUNCTION);
    row->kind = is_marker ? VRS_ROCPROF_RANGE : VRS_ROCPROF_CALL;
    row->name = keep_name(rows, name);
    return true;
}

/* False for a row that makes no event. */
static bool read_row(struct vrs_rocprof_rows *rows, struct vrs_sheet *sheet, enum table table,
                     struct vrs_rocprof_row *row)
{
    row->start_ns = vrs_sheet_number(sheet, START);
    row->end_ns = vrs_sheet_number(sheet, END);
    if (row->end_ns < row->start_ns && !vrs_sheet_blame_cut(sheet, END))
        row->end_ns = row->start_ns;
    uint64_t pid = vrs_sheet_number_or(sheet, PID, UINT64_MAX);
    row->pid = pid > INT32_MAX ? -1 : (int32_t)pid;
    row->thread = vrs_sheet_number_or(sheet, THREAD, 0);
    row->stream = vrs_sheet_number_or(sheet, vrs_sheet_has(sheet, STREAM) ? STREAM : QUEUE, 0);
    row->call = vrs_sheet_number_or(sheet, CALL, 0);
    row->agent = read_agent_name(sheet, table == COPIES             ? DESTINATION
                                        : vrs_sheet_has(sheet, GPU) ? GPU
                                                                    : AGENT);
    if (table == CALLS)
        return read_call(rows, sheet, row);
    if (table == BLOCKS || table == SCRATCH)
        return read_memory(sheet, table, row);
    if (table == KERNELS) {
        row->kind = VRS_ROCPROF_KERNEL;
        row->name = keep_name(rows, read_name(sheet, KERNEL));
        rows->is_before_v3 |= vrs_sheet_has(sheet, GPU);
    } else {
        row->kind = VRS_ROCPROF_COPY;
        row->direction = vrs_rocm_direction(read_name(sheet, DIRECTION));
        row->source = read_agent_name(sheet, SOURCE);
        row->bytes = vrs_sheet_number_or(sheet, SIZE, 0);
    }
    return true;
}

/* False when out of memory. */
static bool add_row(struct vrs_rocprof_rows *rows, struct vrs_sheet *sheet,
                    struct vrs_rocprof_file *file)
{
    enum table table = table_of(sheet->columns);
    struct vrs_rocprof_row row = {0};
    if (table == AGENTS)
        return read_agent(rows, sheet);
    if (table == SCRATCH && !vrs_sheet_has(sheet, SIZE))
        return file->has_sizeless_scratch = true;
    if (table < AGENTS || !read_row(rows, sheet, table, &row) || !vrs_sheet_is_sound(sheet))
        return true;
    file->start_ns = file->row_count++ ? vrs_min(file->start_ns, row.start_ns) : row.start_ns;
    file->end_ns = vrs_max(file->end_ns, row.end_ns);
    return vrs_array_push(&rows->rows, row);
}

static void note_table(struct vrs_rocprof_file *file, enum table table)
{
    file->has_kernels |= table == KERNELS;
    file->has_copies |= table == COPIES;
    file->has_blocks |= table == BLOCKS;
}

vrs_status vrs_rocprof_read(struct vrs_rocprof_rows *rows, struct vrs_infile *file)
{
    VRS_SCOPED(vrs_sheet_deinit) struct vrs_sheet sheet;
    vrs_sheet_init(&sheet, file, &format);
    struct vrs_rocprof_file part = {file->path, .first_row = rows->rows.count};
    bool lists_agents = table_of(sheet.columns) == AGENTS;
    note_table(&part, table_of(sheet.columns));
    while (vrs_sheet_next(&sheet)) {
        note_table(&part, table_of(sheet.columns));
        if (!add_row(rows, &sheet, &part) || rows->arena.exhausted)
            return vrs_out_of_memory();
    }
    part.damage = vrs_sheet_damage(&sheet);
    if (lists_agents && !part.row_count) {
        rows->agents_path = file->path;
        rows->agents_damage = part.damage;
    } else if (!vrs_array_push(&rows->files, part)) {
        return vrs_out_of_memory();
    }
    return sheet.status;
}

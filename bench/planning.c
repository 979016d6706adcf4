/* planning SHAPE NODES: builds and plans a graph, runs it in its arena to check that no two live
 * tensors overlap, and prints JSON. */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vramscope/plan.h>

struct workload {
    vrs_graph *graph;
    size_t count;
    vrs_slot *slots;
    size_t *last_reads; /* by node: the last node that reads it */
    size_t (*operands)[2];
    struct extent *extents;
    void *live; /* a tree of extents */
};

struct extent {
    uintptr_t start, end;
};

static void require(bool holds, const char *problem)
{
    if (!holds) {
        fprintf(stderr, "%s\n", problem);
        exit(1);
    }
}

static void check(vrs_status status)
{
    require(status == VRS_OK, vrs_last_error());
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* Every node reads the one before it. This gives its other operand. */
static size_t far_operand(const char *shape, size_t node, size_t count)
{
    if (strcmp(shape, "training") == 0) /* the second half reads the first, backwards */
        return node < count / 2 ? node - 1 : count - 1 - node - (node == count / 2 && count % 2);
    size_t reach = strcmp(shape, "layers") == 0 ? 8 : count;
    return node - 1 - (size_t)random() % (node < reach ? node : reach);
}

static void build(struct workload *work, const char *shape)
{
    check(vrs_graph_create(&work->graph));
    work->slots[0] = vrs_graph_input(work->graph, VRS_LAYOUT(VRS_F32, 1));
    for (size_t node = 1; node < work->count; node++) {
        size_t *operands = work->operands[node];
        operands[0] = node - 1;
        operands[1] = far_operand(shape, node, work->count);
        work->last_reads[operands[0]] = work->last_reads[operands[1]] = node;
        vrs_slot inputs[] = {work->slots[operands[0]], work->slots[operands[1]]};
        vrs_opaque opaque = {
            sizeof opaque, node, 2, inputs, 1, VRS_LAYOUT(VRS_F32, 1 + (uint64_t)random() % 65536)};
        work->slots[node] = vrs_graph_opaque(work->graph, &opaque);
    }
    vrs_graph_output(work->graph, work->slots[work->count - 1]);
}

static int by_address(const void *a, const void *b)
{
    const struct extent *x = a, *y = b;
    return (x->start >= y->end) - (x->end <= y->start);
}

static vrs_status verify_step(void *context, const vrs_step *step)
{
    struct workload *work = context;
    size_t node = step->operations[0]->op;
    struct extent *made = &work->extents[node];
    made->start = (uintptr_t)step->outputs[0]->data;
    made->end = made->start + step->outputs[0]->bytes;
    require(made->end <= work->extents[0].end, "a tensor lies outside the arena");
    struct extent **found = tsearch(made, &work->live, by_address);
    require(found && *found == made, "two live tensors overlap");
    for (size_t i = 0; i < 2; i++) {
        size_t operand = work->operands[node][i];
        if (operand && work->last_reads[operand] == node)
            tdelete(&work->extents[operand], &work->live, by_address);
    }
    return VRS_OK;
}

static void verify(struct workload *work, vrs_plan *plan, size_t arena_bytes)
{
    static char arena[1]; /* only its address is used */
    work->extents[0] = (struct extent){(uintptr_t)arena, (uintptr_t)arena + arena_bytes};
    vrs_run_options options = {sizeof options,
                               .step = verify_step,
                               .context = work,
                               .input_count = 1,
                               .inputs = (const void *[]){arena},
                               .flags = VRS_RUN_IN_ARENA,
                               .arena = arena,
                               .arena_bytes = arena_bytes};
    vrs_plan_result *result;
    check(vrs_plan_run(plan, &options, &result));
    vrs_plan_result_destroy(result);
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: planning layers|training|tangle NODES");
    static struct workload work;
    work.count = strtoul(argv[2], NULL, 10);
    work.slots = calloc(work.count, sizeof *work.slots);
    work.last_reads = calloc(work.count, sizeof *work.last_reads);
    work.operands = calloc(work.count, sizeof *work.operands);
    work.extents = calloc(work.count, sizeof *work.extents);
    require(work.slots && work.last_reads && work.operands && work.extents, "out of memory");

    double start = cpu_seconds();
    build(&work, argv[1]);
    vrs_plan *plan;
    vrs_plan_metrics *metrics;
    check(vrs_plan_create(work.graph, &plan));
    check(vrs_plan_get_metrics(plan, &metrics));
    double planned = cpu_seconds();
    vrs_plan_arena arena = {sizeof arena};
    check(vrs_plan_get_arena(plan, 0, &arena));
    double packed = cpu_seconds();

    verify(&work, plan, arena.arena_bytes);
    printf("{\"plan_seconds\": %f, \"arena_seconds\": %f, \"arena_bytes\": %" PRIu64
           ", \"lower_bound_bytes\": %" PRIu64 "}\n",
           planned - start, packed - planned, arena.arena_bytes, arena.lower_bound_bytes);
    vrs_plan_metrics_destroy(metrics);
    vrs_plan_destroy(plan);
    vrs_graph_destroy(work.graph);
    return 0;
}

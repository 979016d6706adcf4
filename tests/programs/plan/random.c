/* Runs seeded random graphs with real arithmetic, against a naive evaluation. */
#include "naive.h"
#include "watch.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEPTH = 3,
    RUNS = 6
};

static const vrs_dtype dtypes[] = {VRS_F64, VRS_F32, VRS_U4};
static size_t graph_count = 100, kinds_seen[KINDS], compared;

struct author {
    struct recipe *recipe;
    vrs_graph *graph;
};

static const vrs_layout *layout_of(const struct author *author, size_t line)
{
    return &vrs_graph_describe(author->graph, author->recipe->lines[line].slot)->layout;
}

/* Mostly a recent one, so that chains are long. */
static size_t pick_line(const struct recipe *recipe)
{
    return recipe->count - 1 - random_below(random_below(3) ? 2 : recipe->count);
}

static void pick_shape(struct dense *out, const vrs_layout *from, enum kind kind)
{
    out->rank = from->rank + random_below(MAX_AXES + 1 - from->rank);
    size_t added = out->rank - from->rank;
    uint64_t left = 1;
    for (size_t axis = 0; axis < out->rank; axis++) {
        uint64_t length = axis < added ? 1 : from->shape[axis - added];
        out->shape[axis] = length == 1 ? 1 + random_below(2) : length;
        left *= length;
    }
    if (kind != RESHAPE)
        return;
    out->rank = 1 + random_below(MAX_AXES);
    for (size_t axis = 0; axis + 1 < out->rank; axis++) {
        uint64_t length = 1 + random_below(4);
        out->shape[axis] = left % length ? 1 : length;
        left /= out->shape[axis];
    }
    out->shape[out->rank - 1] = left;
}

static vrs_slot add_to(vrs_graph *graph, struct line *line, const vrs_slot *in, vrs_plan *callee)
{
    const vrs_layout *from = &vrs_graph_describe(graph, in[0])->layout;
    vrs_layout packed = {from->dtype, from->rank, from->shape};
    switch (line->kind) {
    case SCALAR:
        return line->op == NEGATE ? vrs_graph_unary(graph, NEGATE, in[0])
                                  : vrs_graph_scalar(graph, line->op, in[0], line->scalar);
    case ELEMENTWISE:
        if (line->kept.dtype)
            return vrs_graph_elementwise(graph, line->op, line->kept.dtype, line->operand_count,
                                         in);
        return vrs_graph_binary(graph, line->op, in[0], in[1]);
    case MATMUL:
        return vrs_graph_matmul(graph, 0, in[0], in[1]);
    case REDUCE:
        return vrs_graph_reduce(graph, SUM, in[0], line->axes, line->keeps_axes);
    case RESHAPE:
        return vrs_graph_reshape(graph, in[0], line->kept.rank, line->kept.shape);
    case SLICE:
        return vrs_graph_slice(graph, in[0], line->axis, line->start, line->count, line->step);
    case TRANSPOSE:
        return vrs_graph_transpose(graph, in[0], from->rank, line->order);
    case BROADCAST:
        return vrs_graph_broadcast(graph, in[0], line->kept.rank, line->kept.shape);
    case CACHE:
        return vrs_graph_cache(graph, in[0]);
    case OPAQUE:
        return vrs_graph_opaque(graph, &(vrs_opaque){sizeof(vrs_opaque), REVERSE, 2, in,
                                                     line->result_count,
                                                     (vrs_layout[]){packed, packed}, line->count});
    default:
        return vrs_graph_call(graph, callee, INPUTS, in);
    }
}

static void pick_details(struct line *line, const vrs_layout *from)
{
    line->operand_count = line->result_count = 1;
    line->op = random_below(line->kind == SCALAR ? NEGATE + 1 : MULTIPLY + 1);
    line->scalar = line->op == NEGATE ? 0 : (double)random_below(28) / 4 - 2;
    line->axes = random_below(UINT64_C(1) << from->rank);
    line->keeps_axes = random_below(2);
    line->axis = random_below(from->rank);
    uint64_t length = from->rank ? from->shape[line->axis] : 0;
    line->start = random_below(length);
    line->count = random_below(40) ? 1 + random_below(length) : 0;
    line->step = (int64_t[]){1, 1, -1, 2}[random_below(4)];
    for (size_t axis = 0; axis < from->rank; axis++) {
        size_t other = random_below(axis + 1);
        line->order[axis] = line->order[other];
        line->order[other] = axis;
    }
    pick_shape(&line->kept, from, line->kind);

    if (line->kind == ELEMENTWISE && !random_below(3)) {
        line->kept.dtype = dtypes[random_below(VRS_COUNT(dtypes))];
        line->op = random_below(2) ? CAST : SELECT;
        line->operand_count = line->op == CAST ? 1 : 3;
    } else if (line->kind == ELEMENTWISE || line->kind == MATMUL) {
        line->operand_count = 2;
    } else if (line->kind == OPAQUE) {
        line->operand_count = 2;
        line->result_count = 1 + random_below(2);
        line->count = 16 * random_below(4); /* its workspace */
    } else if (line->kind == CALL) {
        line->operand_count = INPUTS;
        line->result_count = OUTPUTS;
    }
}

/* An error spoils a graph, so a line is first tried on another. */
static bool is_valid(const struct author *author, struct line *line, vrs_plan *callee)
{
    vrs_graph *trial;
    assert_ok(vrs_graph_create(&trial));
    vrs_slot in[INPUTS];
    for (size_t i = 0; i < INPUTS; i++)
        in[i] = vrs_graph_input(trial, layout_of(author, line->operands[i]));
    const vrs_tensor *result = vrs_graph_describe(trial, add_to(trial, line, in, callee));
    uint64_t room = result ? 1 : UINT64_MAX;
    for (size_t axis = 0; result && axis < result->layout.rank; axis++)
        room *= vrs_max(result->layout.shape[axis], 1);
    vrs_graph_destroy(trial);
    return room <= MAX_ELEMENTS;
}

static void add_line(const struct author *author)
{
    struct recipe *recipe = author->recipe;
    vrs_plan *callee = recipe->callee ? recipe->callee->plan : NULL;
    struct line *line = &recipe->lines[recipe->count];
    enum kind kind = random_below(3) ? 1 + random_below(KINDS - 1) : 1 + random_below(ELEMENTWISE);
    for (int attempt = 0; attempt < 8; attempt++) {
        *line = (struct line){kind};
        vrs_slot in[INPUTS];
        for (size_t i = 0; i < INPUTS; i++) {
            line->operands[i] = kind == CALL && random_below(2) ? i : pick_line(recipe);
            in[i] = recipe->lines[line->operands[i]].slot;
        }
        pick_details(line, layout_of(author, line->operands[0]));
        if (!is_valid(author, line, callee))
            continue;
        line->slot = add_to(author->graph, line, in, callee);
        for (vrs_slot i = 1; i < line->result_count; i++)
            line[i] = (struct line){FURTHER_RESULT, line->slot + i};
        recipe->count += line->result_count;
        kinds_seen[kind]++;
        return;
    }
}

static void write_recipe(struct recipe *recipe, struct recipe *callee, const vrs_layout *inputs)
{
    struct author author = {recipe};
    recipe->callee = callee;
    assert_ok(vrs_graph_create(&author.graph));
    for (recipe->count = 0; recipe->count < INPUTS; recipe->count++) {
        __auto_type add = recipe->count == 1 ? vrs_graph_parameter : vrs_graph_input;
        recipe->lines[recipe->count] =
            (struct line){INPUT, add(author.graph, &inputs[recipe->count])};
    }
    for (size_t wanted = INPUTS + random_below(MAX_LINES - 2 * INPUTS); recipe->count < wanted;)
        add_line(&author);
    for (size_t i = 0; i < OUTPUTS; i++) {
        recipe->outputs[i] = i ? random_below(recipe->count) : recipe->count - 1;
        vrs_graph_output(author.graph, recipe->lines[recipe->outputs[i]].slot);
    }
    assert_ok(vrs_plan_create(author.graph, &recipe->plan));
    vrs_graph_destroy(author.graph);
}

static void clear_some_caches(struct recipe *recipes)
{
    bool clears_all = !random_below(6);
    for (size_t depth = 0; depth < DEPTH; depth++) {
        struct recipe *recipe = &recipes[depth];
        for (struct line *line = recipe->lines; line < recipe->lines + recipe->count; line++) {
            assert_int_equal(vrs_plan_is_cached(recipe->plan, line->slot), line->is_cached);
            if (line->kind == CACHE && (clears_all || !random_below(4))) {
                assert_ok(vrs_plan_clear_cache(recipe->plan, line->slot));
                line->is_cached = false;
            }
        }
    }
}

static void assert_same(const vrs_tensor *tensor, const struct dense *expected)
{
    assert_int_equal(tensor->layout.dtype, expected->dtype);
    assert_int_equal(tensor->layout.rank, expected->rank);
    for (size_t axis = 0; axis < expected->rank; axis++)
        assert_int_equal(tensor->layout.shape[axis], expected->shape[axis]);
    for (uint64_t i = 0; i < element_count(expected); i++, compared++)
        assert_true(load(tensor, i) == expected->values[i]);
}

/* Whichever allocation or step fails, nothing is left behind. */
static void fail_once(struct watch *watch, vrs_plan *plan, const vrs_run_options *options)
{
    vrs_plan_metrics *before, *after;
    assert_ok(vrs_plan_get_metrics(plan, &before));
    if (before->total_number_of_allocations) {
        size_t held_bytes = vrs_tracking_allocated_bytes(watch->tracking);
        watch->doomed = watch->calls + 1 + random_below(before->total_number_of_allocations / 2);
        vrs_plan_result *result;
        assert_int_not_equal(vrs_plan_run(plan, options, &result), VRS_OK);
        assert_null(result);
        assert_non_null(strstr(vrs_last_error(), "doomed"));
        assert_int_equal(vrs_tracking_allocated_bytes(watch->tracking), held_bytes);
    }
    assert_ok(vrs_plan_get_metrics(plan, &after));
    assert_true(vrs_plan_metrics_equal(before, after));
    vrs_plan_metrics_destroy(before);
    vrs_plan_metrics_destroy(after);
}

static void run_once(struct watch *watch, struct recipe *recipe, const vrs_layout *layouts)
{
    double memory[INPUTS][2 * MAX_ELEMENTS] = {0};
    const void *pointers[INPUTS];
    vrs_tensor tensors[INPUTS];
    struct dense inputs[INPUTS], expected[OUTPUTS];
    for (size_t i = 0; i < INPUTS; i++) {
        tensors[i] = (vrs_tensor){.layout = layouts[i], .data = memory[i] + MAX_ELEMENTS};
        pointers[i] = tensors[i].data;
        inputs[i] = (struct dense){layouts[i].dtype, 2, {layouts[i].shape[0], layouts[i].shape[1]}};
        for (uint64_t n = 0; n < element_count(&inputs[i]); n++) {
            store(&tensors[i], n, (double)random_below(1000) / 37 - 9);
            inputs[i].values[n] = load(&tensors[i], n);
        }
    }

    vrs_run_options options = watch_options(watch, INPUTS, pointers);
    options.flags = random_below(2) ? VRS_RUN_IN_ARENA : 0;
    options.alignment = 8 * random_below(2);
    fail_once(watch, recipe->plan, &options);
    vrs_plan_result *result = watch_run(watch, recipe->plan, &options);
    evaluate(recipe, inputs, expected);
    for (size_t i = 0; i < OUTPUTS; i++)
        assert_same(vrs_plan_result_output(result, i), &expected[i]);
    for (size_t i = 0; i < INPUTS; i++)
        assert_same(&tensors[i], &inputs[i]);
    vrs_plan_result_destroy(result);
}

TEST(random_graphs_give_the_naive_results_in_the_predicted_memory)
{
    static struct recipe recipes[DEPTH];
    struct watch watch;
    for (size_t graph = 0; graph < graph_count; graph++) {
        uint64_t side = 2 + random_below(3);
        vrs_dtype dtype = dtypes[random_below(VRS_COUNT(dtypes))];
        vrs_layout layouts[INPUTS] = {
            {dtype, 2, (uint64_t[]){side, side}, (int64_t[]){(int64_t)side, 1}},
            {dtype, 2, (uint64_t[]){side, side}, (int64_t[]){-1, 2 * (int64_t)side}},
            {dtype, 2, (uint64_t[]){1, side}, (int64_t[]){0, 1}},
        };
        watch_init(&watch);
        for (size_t depth = DEPTH; depth-- > 0;)
            write_recipe(&recipes[depth], depth + 1 < DEPTH ? &recipes[depth + 1] : NULL, layouts);
        for (size_t run = 0; run < RUNS; run++) {
            run_once(&watch, &recipes[random_below(8) ? 0 : 1], layouts);
            clear_some_caches(recipes);
        }
        for (size_t depth = 0; depth < DEPTH; depth++)
            vrs_plan_destroy(recipes[depth].plan);
        watch_deinit(&watch);
    }
    for (enum kind kind = SCALAR; kind < KINDS; kind++)
        assert_true(kinds_seen[kind] > graph_count);
    printf("%zu graphs, %zu elements compared\n", graph_count, compared);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        graph_count = strtoul(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_give_the_naive_results_in_the_predicted_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

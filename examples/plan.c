/*
 * A tiny engine that leaves its memory to the planner. It works out relu(x @ (w * 2)) + 1 twice:
 * from separate buffers, and then in one arena, with the scaled weights already in their cache.
 *
 *     build/examples/plan
 */
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/plan.h>
#include <vramscope/vramscope.h>

enum op {
    SCALE,
    SHIFT,
    RELU,
    PRODUCT
};

static void check(vrs_status status)
{
    if (status != VRS_OK) {
        fprintf(stderr, "%s\n", vrs_last_error());
        exit(2);
    }
}

/* Every tensor here is a matrix of f32. */
static float *at(const vrs_tensor *matrix, uint64_t row, uint64_t column)
{
    const int64_t *strides = matrix->layout.strides;
    return (float *)matrix->data + (int64_t)row * strides[0] + (int64_t)column * strides[1];
}

static float product(const vrs_step *step, uint64_t row, uint64_t column)
{
    float sum = 0;
    for (uint64_t k = 0; k < step->inputs[0]->layout.shape[1]; k++)
        sum += *at(step->inputs[0], row, k) * *at(step->inputs[1], k, column);
    return sum;
}

static float chain(const vrs_step *step, uint64_t row, uint64_t column)
{
    float value = *at(step->inputs[0], row, column);
    for (size_t i = 0; i < step->operation_count; i++) { /* a copy has none */
        const vrs_operation *operation = step->operations[i];
        if (operation->op == SCALE)
            value *= (float)operation->scalar;
        else if (operation->op == SHIFT)
            value += (float)operation->scalar;
        else if (value < 0)
            value = 0;
    }
    return value;
}

static vrs_status take_step(void *log, const vrs_step *step)
{
    const vrs_tensor *out = step->outputs[0];
    for (uint64_t row = 0; row < out->layout.shape[0]; row++)
        for (uint64_t column = 0; column < out->layout.shape[1]; column++)
            *at(out, row, column) = step->kind == VRS_STEP_MATMUL ? product(step, row, column)
                                                                  : chain(step, row, column);
    fprintf(log, "step %zu makes %s\n", step->index, out->name);
    return VRS_OK;
}

static vrs_plan *make_plan(void)
{
    vrs_graph *g;
    check(vrs_graph_create(&g));
    vrs_slot x = vrs_graph_input(g, VRS_LAYOUT(VRS_F32, 1, 3));
    vrs_slot w = vrs_graph_parameter(g, VRS_LAYOUT(VRS_F32, 3, 2));
    vrs_slot scaled = vrs_graph_name(g, vrs_graph_scalar(g, SCALE, w, 2), "scaled");
    vrs_slot h =
        vrs_graph_name(g, vrs_graph_matmul(g, PRODUCT, x, vrs_graph_cache(g, scaled)), "h");
    vrs_slot y = vrs_graph_scalar(g, SHIFT, vrs_graph_unary(g, RELU, h), 1);
    vrs_graph_output(g, vrs_graph_name(g, y, "y"));

    vrs_plan *plan;
    check(vrs_plan_create(g, &plan)); /* reports any error in the lines above */
    vrs_graph_destroy(g);
    return plan;
}

int main(void)
{
    static const float x[] = {1, 2, 3}, w[] = {1, -1, 1, -1, 1, -1};
    vrs_plan *plan = make_plan();
    vrs_run_options options = {sizeof options, .step = take_step, .context = stdout,
                               .input_count = 2, .inputs = (const void *[]){x, w}};
    check(vrs_get_default_resource("host", 0, &options.resource));

    for (int run = 0; run < 2; run++) {
        vrs_plan_metrics *metrics;
        check(vrs_plan_get_metrics(plan, &metrics));
        vrs_plan_metrics_print(metrics, stdout);
        vrs_plan_metrics_destroy(metrics);

        vrs_plan_result *result;
        options.flags = run ? VRS_RUN_IN_ARENA : 0;
        check(vrs_plan_run(plan, &options, &result));
        const vrs_tensor *y = vrs_plan_result_output(result, 0);
        printf("y = [%g, %g]\n\n", *at(y, 0, 0), *at(y, 0, 1));
        vrs_plan_result_destroy(result);
    }
    vrs_plan_destroy(plan);
    vrs_resource_release(options.resource);
    return 0;
}

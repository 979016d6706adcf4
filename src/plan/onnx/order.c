/* The standard wants a graph's nodes sorted, but runtimes do not, so many edited models are not. */
#include "base/array.h"
#include "plan/onnx/file.h"

#include <inttypes.h>

struct visit {
    const struct onnx_node *node;
    struct visit *reader; /* the node that waits for this one */
    size_t next_read;
    enum {
        UNSEEN,
        OPEN,
        PLACED
    } state;
};

struct sorter {
    struct onnx_file *file;
    struct vrs_map makers; /* name -> visit */
    struct visit given;    /* stands for whatever makes inputs, initialisers and captures */
    VRS_ARRAY(const char *) captures;
    VRS_ARRAY(struct visit) visits;
    VRS_ARRAY(struct onnx_node) sorted;
};

static void sorter_deinit(struct sorter *sorter)
{
    vrs_map_deinit(&sorter->makers);
    vrs_array_deinit(&sorter->captures);
    vrs_array_deinit(&sorter->visits);
    vrs_array_deinit(&sorter->sorted);
}

static void append_names(struct onnx_file *file, onnx_names *names, const char **more, size_t count)
{
    const char **items = count ? onnx_alloc(file, names->count + count, sizeof *items) : NULL;
    if (!items)
        return;
    for (size_t i = 0; i < names->count + count; i++)
        items[i] = i < names->count ? names->items[i] : more[i - names->count];
    *names = (onnx_names){items, names->count + count};
}

static struct visit *maker_of(struct sorter *sorter, const char *name)
{
    struct visit *maker = *name ? onnx_get(&sorter->makers, name) : &sorter->given;
    if (maker)
        return maker;
    if (!vrs_array_push(&sorter->captures, name))
        onnx_fail(sorter->file, VRS_ERROR_OUT_OF_MEMORY, "out of memory");
    onnx_put(sorter->file, &sorter->makers, name, &sorter->given);
    return &sorter->given;
}

static void place(struct sorter *sorter, struct visit *visit)
{
    while (visit && visit->state != PLACED && !sorter->file->status) {
        const struct onnx_node *node = visit->node;
        size_t read = visit->next_read++;
        visit->state = OPEN;
        if (read == node->inputs.count + node->captures.count) {
            visit->state = PLACED;
            sorter->sorted.items[sorter->sorted.count++] = *node;
            visit = visit->reader;
            continue;
        }
        const char *name = read < node->inputs.count
                               ? node->inputs.items[read]
                               : node->captures.items[read - node->inputs.count];
        struct visit *maker = maker_of(sorter, name);
        if (maker->state == OPEN)
            onnx_fail(
                sorter->file, VRS_ERROR_FORMAT,
                "its graph has a cycle: '%s' depends on itself, through the %s at byte %" PRIu64
                ". Export the model again",
                name, node->op, node->offset);
        if (maker->state == UNSEEN) {
            maker->reader = visit;
            visit = maker;
        }
    }
}

static void note_outputs(struct sorter *sorter, struct visit *visit)
{
    vrs_array_each(name, &visit->node->outputs) {
        if (!**name)
            continue;
        if (onnx_get(&sorter->makers, *name))
            onnx_fail(sorter->file, VRS_ERROR_FORMAT,
                      "'%s' is made twice, the second time by the %s at byte %" PRIu64
                      ". Give each tensor a name of its own",
                      *name, visit->node->op, visit->node->offset);
        onnx_put(sorter->file, &sorter->makers, *name, visit);
    }
}

void onnx_order(struct onnx_file *file, struct onnx_graph *graph)
{
    VRS_SCOPED(sorter_deinit) struct sorter sorter = {file, .given.state = PLACED};
    if (!vrs_array_extend(&sorter.visits, graph->nodes.count) ||
        !vrs_array_extend(&sorter.sorted, graph->nodes.count)) {
        onnx_fail(file, VRS_ERROR_OUT_OF_MEMORY, "out of memory");
        return;
    }
    sorter.sorted.count = 0;
    vrs_array_each(input, &graph->inputs)
        onnx_put(file, &sorter.makers, input->name, &sorter.given);
    vrs_array_each(stored, &graph->initialisers)
        onnx_put(file, &sorter.makers, stored->name, &sorter.given);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct onnx_node *node = &graph->nodes.items[i];
        vrs_array_each(attribute, &node->attributes)
            if (attribute->graph)
                append_names(file, &node->captures, attribute->graph->captures.items,
                             attribute->graph->captures.count);
        sorter.visits.items[i].node = node;
        note_outputs(&sorter, &sorter.visits.items[i]);
    }
    vrs_array_each(visit, &sorter.visits)
        place(&sorter, visit);
    vrs_array_each(output, &graph->outputs)
        maker_of(&sorter, output->name);
    for (size_t i = 0; i < sorter.sorted.count; i++)
        graph->nodes.items[i] = sorter.sorted.items[i];
    append_names(file, &graph->captures, sorter.captures.items, sorter.captures.count);
}

/* Symbolic dimensions, and the values that the user gives them. */
#include "base/scope.h"
#include "base/text.h"
#include "plan/onnx/inference.h"

enum {
    MAX_LIST_BYTES = 400
};

/* One that the file leaves nameless is called TENSOR:AXIS. */
static const char *name_of(struct onnx_file *file, const struct onnx_declared *declared,
                           const struct onnx_extent *extent)
{
    if (*extent->name && strcmp(extent->name, "?") != 0)
        return extent->name;
    return onnx_format(file, "%s:%td", declared->name, extent - declared->dims.items);
}

static const struct vrs_onnx_dim *given(const struct onnx_inference *inference, const char *name)
{
    for (size_t i = inference->dim_count; i-- > 0;)
        if (strcmp(inference->dims[i].name, name) == 0)
            return &inference->dims[i];
    return NULL;
}

static const char *extend(struct onnx_file *file, const char *list, const char *separator,
                          const char *item)
{
    if (strlen(list) > MAX_LIST_BYTES)
        return vrs_ends_with(list, " ...") ? list : onnx_format(file, "%s ...", list);
    return onnx_format(file, "%s%s%s", list, *list ? separator : "", item);
}

static const char *add_flag(struct onnx_file *file, const char *flags, const char *name)
{
    VRS_AUTO_FREE char *word = vrs_shell_word(name);
    return extend(file, flags, " ", onnx_format(file, "--dim %s=N", word ?: name));
}

const char *onnx_apply_declared(struct onnx_inference *inference,
                                const struct onnx_declared *declared, struct onnx_value *value)
{
    struct onnx_file *file = &inference->file;
    const char *flags = "";
    value->type = declared->type;
    value->shape.rank = 0;
    if (declared->dims.count > ONNX_MAX_RANK) {
        onnx_fail(file, VRS_ERROR_UNSUPPORTED, "'%s' has more than the limit of %d axes",
                  declared->name, ONNX_MAX_RANK);
        return NULL;
    }
    vrs_array_each(extent, &declared->dims) {
        const char *name = extent->value < 0 ? name_of(file, declared, extent) : NULL;
        const struct vrs_onnx_dim *dim = name ? given(inference, name) : NULL;
        if (name && !dim)
            flags = add_flag(file, flags, name);
        value->shape.dims[value->shape.rank++] = dim ? dim->value : extent->value;
    }
    return *flags ? flags : NULL;
}

static void note_names(struct onnx_file *file, const struct onnx_declared *declared,
                       struct vrs_map *names)
{
    vrs_array_each(extent, &declared->dims)
        if (extent->value < 0)
            onnx_put(file, names, name_of(file, declared, extent), declared);
}

static void note_inner_names(struct onnx_file *file, const struct onnx_graph *graph,
                             struct vrs_map *names)
{
    vrs_array_each(declared, &graph->outputs)
        note_names(file, declared, names);
    vrs_array_each(declared, &graph->others)
        note_names(file, declared, names);
    vrs_array_each(node, &graph->nodes)
        vrs_array_each(attribute, &node->attributes)
            if (attribute->graph)
                note_inner_names(file, attribute->graph, names);
}

void onnx_check_dims(struct onnx_inference *inference, struct vrs_onnx_model *model)
{
    struct onnx_file *file = &inference->file;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map initialised = {0};
    VRS_SCOPED(vrs_map_deinit) struct vrs_map names = {0};
    vrs_array_each(stored, &file->graph->initialisers)
        onnx_put(file, &initialised, stored->name, stored);

    const char *all = "", *missing = "", *flags = "";
    vrs_array_each(input, &file->graph->inputs) {
        vrs_array_each(extent, &input->dims) {
            if (extent->value >= 0 || onnx_get(&initialised, input->name))
                continue;
            const char *name = name_of(file, input, extent);
            if (onnx_get(&names, name))
                continue;
            onnx_put(file, &names, name, input);
            all = extend(file, all, ", ", name);
            const struct vrs_onnx_dim *dim = given(inference, name);
            if (dim) {
                onnx_push(file, &model->dims, (struct vrs_onnx_dim){name, dim->value});
            } else {
                missing = extend(file, missing, ", ", name);
                flags = add_flag(file, flags, name);
            }
        }
    }

    note_inner_names(file, file->graph, &names);
    vrs_array_each(function, &file->functions)
        note_inner_names(file, &function->body, &names);
    for (size_t i = 0; i < inference->dim_count; i++) {
        const struct vrs_onnx_dim *dim = &inference->dims[i];
        if (!onnx_get(&names, dim->name))
            onnx_fail(file, VRS_ERROR_INVALID_ARGUMENT,
                      "it has no dimension called '%s'. Its inputs have %s", dim->name,
                      *all ? all : "fixed shapes, so leave --dim out");
        if (dim->value < 0)
            onnx_fail(file, VRS_ERROR_INVALID_ARGUMENT, "the dimension '%s' cannot be negative",
                      dim->name);
    }
    if (*missing)
        onnx_fail(file, VRS_ERROR_INVALID_ARGUMENT,
                  "its inputs' shapes depend on %s. Add %s, with a number for each N", missing,
                  flags);
}

/* model_describe FILE [OPTION=VALUE ...]: prints a model and its state as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vramscope/model.h>

static void check(vrs_status status)
{
    if (status == VRS_OK)
        return;
    fprintf(stderr, "%s\n", vrs_last_error());
    _Exit(2);
}

static void print_text(const char *key, const char *text)
{
    printf("\"%s\": \"", key);
    for (; text && *text; text++)
        putchar(*text == '"' ? '\'' : *text);
    printf("\", ");
}

static void print_figure(const char *key, vrs_observed figure)
{
    if (figure.status == VRS_AVAILABLE)
        printf("\"%s\": %" PRId64 ", ", key, figure.value);
    else
        print_text(key, figure.why);
}

static void print_state(const vrs_state *state)
{
    print_figure("kv", state->kv_cache_bytes);
    print_figure("recurrent", state->recurrent_bytes);
}

static void set_option(vrs_state_options *options, char *name)
{
    char *text = strchr(name, '=');
    *text++ = 0;
    uint64_t number = strtoull(text, NULL, 10);
    if (strcmp(name, "context") == 0)
        options->context_tokens = number;
    else if (strcmp(name, "batch") == 0)
        options->batch = number;
    else if (strcmp(name, "encoder") == 0)
        options->encoder_tokens = number;
    else if (strcmp(name, "ranks") == 0)
        options->tensor_parallel = (uint32_t)number;
    else if (strcmp(name, "key") == 0)
        options->key_type = vrs_number_type_find(text);
    else if (strcmp(name, "value") == 0)
        options->value_type = vrs_number_type_find(text);
    else if (strcmp(name, "full") == 0)
        options->keeps_full_context = number;
    else if (strcmp(name, "expand") == 0)
        options->expands_latent = number;
    else
        abort();
}

static vrs_model *open_model(const char *path)
{
    vrs_model *model;
    if (strstr(path, ".json")) {
        check(vrs_model_read_config(path, &model));
        return model;
    }
    vrs_checkpoint *checkpoint;
    check(vrs_checkpoint_open(path, &checkpoint));
    check(vrs_model_from_checkpoint(checkpoint, &model));
    vrs_checkpoint_close(checkpoint);
    return model;
}

int main(int argc, char **argv)
{
    vrs_state_options options = {sizeof options, .context_tokens = 4096};
    for (int i = 2; i < argc; i++)
        set_option(&options, argv[i]);
    vrs_model *model = open_model(argv[1]);
    const vrs_model_info *info = vrs_model_describe(model);
    vrs_state state = {sizeof state};
    check(vrs_model_get_state(model, &options, &state));
    printf("{\"max_context\": %" PRIu64 ", ", info->max_context_tokens);
    print_text("architecture", info->architecture);
    print_text("unknown", info->unknown_reason);
    print_text("left_out", info->left_out);
    print_figure("parameters", info->parameters);
    print_figure("weights", vrs_model_weight_bytes(model));
    print_state(&state);
    printf("\"layers\": [");
    for (size_t i = 0; i < info->layer_count; i++) {
        check(vrs_model_get_layer_state(model, i, &options, &state));
        printf(i ? ", {" : "{");
        print_state(&state);
        printf("\"kind\": \"%s\"}", vrs_layer_kind_name(vrs_model_layer(model, i)->kind));
    }
    printf("], \"groups\": [");
    const vrs_weight_group *group;
    for (size_t i = 0; (group = vrs_model_weight_group(model, i)); i++)
        printf("%s{\"part\": \"%s\", \"layer\": %d, \"type\": \"%s\", \"parameters\": %" PRIu64
               ", \"bytes\": %" PRIu64 "}",
               i ? ", " : "", vrs_part_name(group->part), group->layer, group->type,
               group->parameters, group->bytes);
    puts("]}");
    vrs_model_destroy(model);
    return 0;
}

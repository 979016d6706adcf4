#include "render/fit.h"

#include "cli/commands.h"

enum {
    OPTION_CONTEXT = VRS_KEY_OWN,
    OPTION_BATCH,
    OPTION_KV_TYPE,
    OPTION_KEY_TYPE,
    OPTION_VALUE_TYPE,
    OPTION_WEIGHT_TYPE,
    OPTION_FULL_CACHE,
    OPTION_NO_MLA,
    OPTION_KV_CACHE,
    OPTION_ACTIVATIONS,
    OPTION_DEVICE_MEMORY,
    OPTION_DEVICES,
    OPTION_TENSOR_PARALLEL,
    OPTION_HOST_MEMORY,
    OPTION_DISK_SPACE,
    OPTION_UNIFIED,
    OPTION_CPU,
    OPTION_OFFLOAD,
    OPTION_MARGIN,
    OPTION_TRAIN,
    OPTION_OPTIMIZER,
    OPTION_PRECISION,
    OPTION_ZERO,
    OPTION_ADAPTER,
};

static const struct argp_option options[] = {
    {VRS_OPTION_JSON, "Print JSON"},
    {.doc = "The work:"},
    {"context", OPTION_CONTEXT, "N", 0,
     "Tokens in each sequence, such as 8192 or 128k, or max (default: 4096)"},
    {"batch", OPTION_BATCH, "N", 0, "Sequences at once (default: 1)"},
    {"kv-type", OPTION_KV_TYPE, "TYPE", 0, "The cache's type (default: f16)"},
    {"key-type", OPTION_KEY_TYPE, "TYPE", 0, "The type of its keys alone"},
    {"value-type", OPTION_VALUE_TYPE, "TYPE", 0, "The type of its values alone"},
    {"weight-type", OPTION_WEIGHT_TYPE, "TYPE", 0, "As if the weights were converted to this type"},
    {"full-cache", OPTION_FULL_CACHE, NULL, 0, "Sliding layers keep the whole context"},
    {"no-mla", OPTION_NO_MLA, NULL, 0, "Latent layers keep whole keys and values"},
    {"kv-cache", OPTION_KV_CACHE, "SIZE", 0, "The whole cache, for an unknown architecture"},
    {"activations", OPTION_ACTIVATIONS, "SIZE", 0, "What activations take on each device"},
    {.doc = "The machine (default: this one, as it is now):"},
    {"device-memory", OPTION_DEVICE_MEMORY, "SIZE,...", 0,
     "Each device's memory, such as 24G, 8x80G or 24G,12G"},
    {"devices", OPTION_DEVICES, "N", 0, "Use N devices"},
    {"tensor-parallel", OPTION_TENSOR_PARALLEL, "N", 0, "Split each layer over N devices"},
    {"host-memory", OPTION_HOST_MEMORY, "SIZE", 0, "The host's memory; 0 forbids its use"},
    {"disk-space", OPTION_DISK_SPACE, "SIZE", 0, "The most that may stream from disk"},
    {"unified", OPTION_UNIFIED, NULL, 0, "The device's memory is the host's"},
    {"cpu", OPTION_CPU, NULL, 0, "Run in the host's memory, and not on a GPU"},
    {"offload", OPTION_OFFLOAD, NULL, 0, "It fits also if layers must stream from host or disk"},
    {"margin", OPTION_MARGIN, "SIZE", 0,
     "Keep this free on each device (default: a tenth of it, up to 1 GiB)"},
    {.doc = "Training:"},
    {"train", OPTION_TRAIN, NULL, 0, "Add gradients and the optimizer's state"},
    {"optimizer", OPTION_OPTIMIZER, "OPTIMIZER", 0, "Whose state is kept (default: adamw)"},
    {"precision", OPTION_PRECISION, "PRECISION", 0,
     "Of the weights, the gradients and that state (default: mixed)"},
    {"zero", OPTION_ZERO, "N", 0,
     "Shard the optimizer's state (1), gradients too (2), or weights too (3, as FSDP does)"},
    {"adapter", OPTION_ADAPTER, "N", 0,
     "Freeze the model and train N added parameters, such as 40M, as LoRA does"},
    {0},
};

#define MIXES "a mix such as Q4_K_M is a little more than its q4_k"

static const char *type_choice(size_t index)
{
    const vrs_number_type *type = vrs_number_type_at(index);
    return type ? type->name : NULL;
}

static const char *precision_choice(size_t index)
{
    return vrs_precision_at(index) ? vrs_precision_at(index)->name : NULL;
}

static const char *optimizer_choice(size_t index)
{
    return vrs_optimizer_at(index) ? vrs_optimizer_at(index)->name : NULL;
}

static const struct vrs_term terms[] = {
    {"MODEL", VRS_TERM_FILE,
     "a safetensors or GGUF file, a folder or an index of shards, a config.json, or OWNER/NAME in "
     "the local Hugging Face cache"},
    {"TYPE", VRS_TERM_CHOICE, "Other usual names will do too, such as fp8 and bfloat16; " MIXES,
     type_choice},
    {"OPTIMIZER", VRS_TERM_CHOICE, NULL, optimizer_choice},
    {"PRECISION", VRS_TERM_CHOICE, NULL, precision_choice},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    struct vrs_fit_options fit;
    const vrs_number_type *kv_type;
    bool tunes_training;
};

static void arguments_deinit(struct arguments *arguments)
{
    vrs_array_deinit(&arguments->fit.hardware.device_bytes);
}

static struct vrs_stated_bytes parse_size(struct argp_state *state, const char *text)
{
    return (struct vrs_stated_bytes){true, vrs_size_value(state, text, 0, INT64_MAX)};
}

static const vrs_number_type *parse_type(struct argp_state *state, const char *text)
{
    const vrs_number_type *type = vrs_number_type_find(text);
    if (!type)
        vrs_refuse_value(state, text, "%s (" MIXES ")", vrs_list_choices(&terms[1]).text);
    return type;
}

static error_t parse_devices(struct argp_state *state, char *list, struct vrs_hardware_options *out)
{
    const uint64_t most_bytes = UINT64_C(1) << 52; /* so that their sum is an observed figure */
    for (char *item; (item = strsep(&list, ","));) {
        size_t copies = 1;
        char *times = strpbrk(item, "xX");
        if (times) {
            char *end;
            copies = strtoul(item, &end, 10);
            if (end != times || copies < 1 || copies > VRS_FIT_MAX_DEVICES)
                vrs_refuse_value(state, item, "NxSIZE with N from 1 to %d", VRS_FIT_MAX_DEVICES);
        }
        uint64_t bytes = vrs_size_value(state, times ? times + 1 : item, 0, most_bytes);
        if (out->device_bytes.count + copies > VRS_FIT_MAX_DEVICES)
            argp_error(state, "--device-memory takes at most %d devices", VRS_FIT_MAX_DEVICES);
        while (copies--)
            if (!vrs_array_push(&out->device_bytes, bytes))
                return ENOMEM;
    }
    return 0;
}

static error_t parse_training(int key, const char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_training *training = &arguments->fit.training;
    arguments->tunes_training = true;
    if (key == OPTION_ZERO)
        training->sharding = vrs_number_value(state, text, 0, VRS_SHARD_WEIGHTS);
    if (key == OPTION_ADAPTER)
        training->adapter_parameters = vrs_count_value(state, text, 1000, UINT64_C(1) << 50);
    if (key == OPTION_OPTIMIZER)
        training->optimizer = vrs_optimizer_at(vrs_choice_value(state, text));
    if (key == OPTION_PRECISION)
        training->precision = vrs_precision_at(vrs_choice_value(state, text));
    return 0;
}

static void finish_parsing(struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_fit_options *fit = &arguments->fit;
    if (arguments->tunes_training && !fit->trains)
        argp_error(state, "--optimizer, --precision, --zero and --adapter need --train");
    if (fit->trains && fit->weight_type && !fit->training.adapter_parameters)
        argp_error(state, "--precision sets the type of weights that are trained. --weight-type "
                          "is for frozen ones, with --adapter");
    if (fit->hardware.is_cpu && (fit->hardware.device_bytes.count || fit->hardware.device_count))
        argp_error(state, "--cpu uses no devices. State its memory with --host-memory");
    fit->state.key_type = fit->state.key_type ?: arguments->kv_type;
    fit->state.value_type = fit->state.value_type ?: arguments->kv_type;
    fit->hardware.least_device_count = fit->state.tensor_parallel;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_fit_options *fit = &arguments->fit;
    switch (key) {
    case OPTION_CONTEXT:
        fit->state.context_tokens = strcmp(text, "max") == 0
                                        ? VRS_FIT_MODEL_CONTEXT
                                        : vrs_count_value(state, text, 1024, VRS_FIT_MAX_CONTEXT);
        return 0;
    case OPTION_BATCH:
        fit->state.batch = vrs_number_value(state, text, 1, INT32_MAX);
        return 0;
    case OPTION_KV_TYPE:
        arguments->kv_type = parse_type(state, text);
        return 0;
    case OPTION_KEY_TYPE:
        fit->state.key_type = parse_type(state, text);
        return 0;
    case OPTION_VALUE_TYPE:
        fit->state.value_type = parse_type(state, text);
        return 0;
    case OPTION_WEIGHT_TYPE:
        fit->weight_type = parse_type(state, text);
        return 0;
    case OPTION_FULL_CACHE:
        fit->state.keeps_full_context = true;
        return 0;
    case OPTION_NO_MLA:
        fit->state.expands_latent = true;
        return 0;
    case OPTION_KV_CACHE:
        fit->kv_cache = parse_size(state, text);
        return 0;
    case OPTION_ACTIVATIONS:
        fit->activations = parse_size(state, text);
        return 0;
    case OPTION_DEVICE_MEMORY:
        return parse_devices(state, text, &fit->hardware);
    case OPTION_DEVICES:
        fit->hardware.device_count = vrs_number_value(state, text, 1, VRS_FIT_MAX_DEVICES);
        return 0;
    case OPTION_TENSOR_PARALLEL:
        fit->state.tensor_parallel =
            (uint32_t)vrs_number_value(state, text, 1, VRS_FIT_MAX_DEVICES);
        return 0;
    case OPTION_HOST_MEMORY:
        fit->hardware.host = parse_size(state, text);
        return 0;
    case OPTION_DISK_SPACE:
        fit->hardware.disk = parse_size(state, text);
        return 0;
    case OPTION_UNIFIED:
        fit->hardware.is_unified = true;
        return 0;
    case OPTION_CPU:
        fit->hardware.is_cpu = true;
        return 0;
    case OPTION_OFFLOAD:
        fit->accepts_offload = true;
        return 0;
    case OPTION_MARGIN:
        fit->margin = parse_size(state, text);
        return 0;
    case OPTION_TRAIN:
        fit->trains = true;
        return 0;
    case OPTION_OPTIMIZER:
    case OPTION_PRECISION:
    case OPTION_ZERO:
    case OPTION_ADAPTER:
        return parse_training(key, text, state);
    case ARGP_KEY_SUCCESS:
        finish_parsing(state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int run(int argc, char **argv)
{
    VRS_SCOPED(arguments_deinit)
    struct arguments arguments = {
        .fit = {.state = {sizeof(vrs_state_options), .batch = 1, .tensor_parallel = 1},
                .training = {vrs_precision_at(0), vrs_optimizer_at(0)}},
        .kv_type = vrs_number_type_find("f16")};
    vrs_parse_arguments(&vrs_command_fit, argc, argv, &arguments.common);

    VRS_SCOPED(vrs_fit_deinit) struct vrs_fit fit;
    vrs_status status = vrs_fit_init(&fit, arguments.common.operands[0], &arguments.fit);
    if (status != VRS_OK)
        return vrs_finish(status);
    if (arguments.common.wants_json)
        status = vrs_render_fit_json(&fit, stdout);
    else
        vrs_render_fit_text(&fit, stdout);
    return vrs_finish_with(status, fit.admission.kind != VRS_ADMITTED);
}

const struct vrs_command vrs_command_fit = {
    .name = "fit",
    .summary = "say whether a model fits in memory, before you load it",
    .usage = "MODEL",
    .description = "Says whether a model fits in memory, from its headers alone.",
    .options = {options},
    .parse = parse,
    .terms = terms,
    .operands = {"MODEL", 1, "name a model",
                 "name one model. For one in shards, name its folder or its first file"},
    .finding = "the model does not fit, or that cannot be told",
    .examples =
        {{"On this machine, as it is now", "vramscope fit model.gguf"},
         {"On one device of 24 GiB, with a long context",
          "vramscope fit --device-memory 24G --context 32k model.gguf"},
         {"Training on eight devices",
          "vramscope fit --device-memory 8x80G --train --zero 3 --activations 20G config.json"}},
    .run = run,
};

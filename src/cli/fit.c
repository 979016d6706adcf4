#include "render/fit.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"
#include "cli/commands.h"

#include <ctype.h>
#include <math.h>

enum {
    OPTION_JSON = 256,
    OPTION_CONTEXT,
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
    {NULL, 0, NULL, 0, "The work:", 1},
    {"context", OPTION_CONTEXT, "N", 0,
     "Tokens in each sequence, such as 8192 or 128k, or max (default: 4096)", 0},
    {"batch", OPTION_BATCH, "N", 0, "Sequences at once (default: 1)", 0},
    {"kv-type", OPTION_KV_TYPE, "TYPE", 0, "The cache's type (default: f16)", 0},
    {"key-type", OPTION_KEY_TYPE, "TYPE", 0, "That of its keys alone", 0},
    {"value-type", OPTION_VALUE_TYPE, "TYPE", 0, "That of its values alone", 0},
    {"weight-type", OPTION_WEIGHT_TYPE, "TYPE", 0, "As if the weights were converted to it", 0},
    {"full-cache", OPTION_FULL_CACHE, NULL, 0, "Sliding layers keep the whole context", 0},
    {"no-mla", OPTION_NO_MLA, NULL, 0, "Latent layers keep whole keys and values", 0},
    {"kv-cache", OPTION_KV_CACHE, "SIZE", 0, "The whole cache, for an unknown architecture", 0},
    {"activations", OPTION_ACTIVATIONS, "SIZE", 0, "What they take on each device", 0},
    {NULL, 0, NULL, 0, "The machine (default: this one, as it is now):", 2},
    {"device-memory", OPTION_DEVICE_MEMORY, "SIZE", 0, "Such as 24G, 8x80G or 24G,12G", 0},
    {"devices", OPTION_DEVICES, "N", 0, "Use N devices", 0},
    {"tensor-parallel", OPTION_TENSOR_PARALLEL, "N", 0, "Split each layer over N devices", 0},
    {"host-memory", OPTION_HOST_MEMORY, "SIZE", 0, "The host's memory; 0 forbids its use", 0},
    {"disk-space", OPTION_DISK_SPACE, "SIZE", 0, "The most that may stream from disk", 0},
    {"unified", OPTION_UNIFIED, NULL, 0, "The device's memory is the host's", 0},
    {"cpu", OPTION_CPU, NULL, 0, "Run in the host's memory, and not on a GPU", 0},
    {"offload", OPTION_OFFLOAD, NULL, 0, "It fits also if layers must stream from host or disk", 0},
    {"margin", OPTION_MARGIN, "SIZE", 0,
     "Keep this free on each device (default: a tenth of it, up to 1 GiB)", 0},
    {NULL, 0, NULL, 0, "Training:", 3},
    {"train", OPTION_TRAIN, NULL, 0, "Add gradients and the optimizer's state", 0},
    {"optimizer", OPTION_OPTIMIZER, "NAME", 0,
     "adamw (default), adam, adamw-8bit, lion, momentum or sgd", 0},
    {"precision", OPTION_PRECISION, "NAME", 0, "mixed (default), fp32 or bf16", 0},
    {"zero", OPTION_ZERO, "STAGE", 0,
     "Shard the optimizer's state (1), gradients too (2), or weights too (3, as FSDP does)", 0},
    {"adapter", OPTION_ADAPTER, "N", 0,
     "Freeze the model and train N added parameters, such as 40M, as LoRA does", 0},
    {NULL, 0, NULL, 0, "Output:", 4},
    {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
    {0},
};

struct arguments {
    struct vrs_operands models;
    struct vrs_fit_options fit;
    const vrs_number_type *kv_type;
    bool wants_json, tunes_training;
};

static void arguments_deinit(struct arguments *arguments)
{
    vrs_array_deinit(&arguments->fit.hardware.device_bytes);
}

/* "8192", "128k" or "1.5B". Contexts go by 1024s and parameters by 1000s. */
static uint64_t parse_count(struct argp_state *state, const char *option, const char *text,
                            double thousand, uint64_t most)
{
    static const char units[] = "kmb";
    char *end;
    double count = strtod(text, &end);
    const char *unit = *end && !end[1] ? strchr(units, tolower((unsigned char)*end)) : NULL;
    if (unit)
        count = round(count * pow(thousand, (double)(unit - units + 1)));
    if (!isdigit((unsigned char)*text) || (*end && !unit) || count < 1 || count > (double)most ||
        count != floor(count))
        argp_error(state, "%s takes a whole number from 1 to %s, such as 8192, 128k or 40M", option,
                   COUNT(most));
    return (uint64_t)count;
}

static struct vrs_stated_bytes parse_size(struct argp_state *state, const char *option,
                                          const char *text)
{
    struct vrs_stated_bytes size = {true};
    if (!vrs_parse_size(text, &size.bytes) || size.bytes > INT64_MAX)
        argp_error(state, "%s takes a size below 8 EiB, such as 0, 512M or 1.5GiB", option);
    return size;
}

static const vrs_number_type *parse_type(struct argp_state *state, const char *option,
                                         const char *text)
{
    const vrs_number_type *type = vrs_number_type_find(text);
    if (type)
        return type;
    char known[1024] = "";
    for (size_t i = 0; (type = vrs_number_type_at(i)); i++)
        snprintf(strchr(known, '\0'), sizeof known - strlen(known), " %s", type->name);
    argp_error(state, "%s takes one of:%s\nA mix such as Q4_K_M is a little more than its q4_k.",
               option, known);
    return NULL;
}

static error_t parse_devices(struct argp_state *state, char *list, struct vrs_hardware_options *out)
{
    for (char *item; (item = strsep(&list, ","));) {
        size_t copies = 1;
        char *times = strpbrk(item, "xX");
        if (times) {
            *times = '\0';
            copies = vrs_parse_number(state, "the N of --device-memory NxSIZE", item, 1,
                                      VRS_FIT_MAX_DEVICES);
        }
        uint64_t bytes = parse_size(state, "--device-memory", times ? times + 1 : item).bytes;
        if (bytes > UINT64_C(1) << 52) /* so that their sum is an observed figure */
            argp_error(state, "--device-memory takes at most 4 PiB for a device");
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
        training->sharding = vrs_parse_number(state, "--zero", text, 0, VRS_SHARD_WEIGHTS);
    if (key == OPTION_ADAPTER)
        training->adapter_parameters =
            parse_count(state, "--adapter", text, 1000, UINT64_C(1) << 50);
    if (key == OPTION_OPTIMIZER && !(training->optimizer = vrs_optimizer_find(text)))
        argp_error(state, "--optimizer takes adamw, adam, adamw-8bit, lion, momentum or sgd");
    if (key == OPTION_PRECISION && !(training->precision = vrs_precision_find(text)))
        argp_error(state, "--precision takes mixed, fp32 or bf16");
    return 0;
}

static void finish_parsing(struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_fit_options *fit = &arguments->fit;
    if (arguments->models.count > 1)
        argp_error(state, "name one model. For one in shards, name its folder or its first file");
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
    case OPTION_JSON:
        arguments->wants_json = true;
        return 0;
    case OPTION_CONTEXT:
        fit->state.context_tokens =
            strcmp(text, "max") == 0
                ? VRS_FIT_MODEL_CONTEXT
                : parse_count(state, "--context", text, 1024, VRS_FIT_MAX_CONTEXT);
        return 0;
    case OPTION_BATCH:
        fit->state.batch = vrs_parse_number(state, "--batch", text, 1, INT32_MAX);
        return 0;
    case OPTION_KV_TYPE:
        arguments->kv_type = parse_type(state, "--kv-type", text);
        return 0;
    case OPTION_KEY_TYPE:
        fit->state.key_type = parse_type(state, "--key-type", text);
        return 0;
    case OPTION_VALUE_TYPE:
        fit->state.value_type = parse_type(state, "--value-type", text);
        return 0;
    case OPTION_WEIGHT_TYPE:
        fit->weight_type = parse_type(state, "--weight-type", text);
        return 0;
    case OPTION_FULL_CACHE:
        fit->state.keeps_full_context = true;
        return 0;
    case OPTION_NO_MLA:
        fit->state.expands_latent = true;
        return 0;
    case OPTION_KV_CACHE:
        fit->kv_cache = parse_size(state, "--kv-cache", text);
        return 0;
    case OPTION_ACTIVATIONS:
        fit->activations = parse_size(state, "--activations", text);
        return 0;
    case OPTION_DEVICE_MEMORY:
        return parse_devices(state, text, &fit->hardware);
    case OPTION_DEVICES:
        fit->hardware.device_count =
            vrs_parse_number(state, "--devices", text, 1, VRS_FIT_MAX_DEVICES);
        return 0;
    case OPTION_TENSOR_PARALLEL:
        fit->state.tensor_parallel =
            (uint32_t)vrs_parse_number(state, "--tensor-parallel", text, 1, VRS_FIT_MAX_DEVICES);
        return 0;
    case OPTION_HOST_MEMORY:
        fit->hardware.host = parse_size(state, "--host-memory", text);
        return 0;
    case OPTION_DISK_SPACE:
        fit->hardware.disk = parse_size(state, "--disk-space", text);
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
        fit->margin = parse_size(state, "--margin", text);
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
        return vrs_parse_operands(key, state, "name a model", &arguments->models);
    }
}

int vrs_command_fit(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "MODEL",
        .doc = "Says whether a model fits in memory, from its headers alone. The exit status is 0 "
               "for yes, and 1 for no or if that cannot be told.\v"
               "A MODEL is a safetensors or GGUF file, a folder or an index of shards, a "
               "config.json, or OWNER/NAME in the local Hugging Face cache. A TYPE is such as f16, "
               "bf16, fp8, q8_0 or q4_k. " VRS_SIZE_HELP};
    VRS_SCOPED(arguments_deinit)
    struct arguments arguments = {
        .fit = {.state = {sizeof(vrs_state_options), .batch = 1, .tensor_parallel = 1},
                .training = {vrs_precision_find("mixed"), vrs_optimizer_find("adamw")}},
        .kv_type = vrs_number_type_find("f16")};
    vrs_parse_arguments(&parser, argc, argv, 0, &arguments);

    VRS_SCOPED(vrs_fit_deinit) struct vrs_fit fit;
    vrs_status status = vrs_fit_init(&fit, arguments.models.items[0], &arguments.fit);
    if (status == VRS_OK && arguments.wants_json)
        status = vrs_render_fit_json(&fit, stdout);
    else if (status == VRS_OK)
        vrs_render_fit_text(&fit, stdout);
    return vrs_finish(status)
               ?: (fit.admission.kind == VRS_ADMITTED ? VRS_EXIT_OK : VRS_EXIT_FINDING);
}

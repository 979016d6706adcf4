/* From config.json to a model: finds the language model and its family, and reads what all share.
 */
#include "residency/model/family.h"

static struct vrs_section find_text(struct vrs_section root)
{
    static const char *const names[] = {"text_config", "llm_config", "language_config"};
    for (size_t i = 0; i < VRS_COUNT(names); i++)
        if (vrs_setting(root, names[i]))
            return vrs_section_child(root, names[i]);
    return root;
}

/* YaRN stretches the context past what some configs state. */
static uint64_t context_tokens(struct vrs_section text)
{
    uint64_t tokens = vrs_setting_count(text, VRS_KEY_CONTEXT);
    struct vrs_section rope = vrs_section_child(
        text, vrs_setting(text, "rope_scaling") ? "rope_scaling" : "rope_parameters");
    if (!vrs_same_text(vrs_setting_text(rope, "rope_type|type"), "yarn"))
        return tokens;
    uint64_t original = vrs_setting_count(rope, "original_max_position_embeddings") ?: tokens;
    return vrs_max(tokens, (uint64_t)((double)original * vrs_setting_real(rope, "factor")));
}

void vrs_read_embedding(struct vrs_model_reader *reader, uint64_t width)
{
    uint64_t words = vrs_needed_count(reader->text, "vocab_size|padded_vocab_size");
    reader->model->info.vocabulary_size = words;
    reader->tally.part = VRS_PART_EMBEDDING;
    vrs_tally_table(&reader->tally, words, width);
}

static bool is_tied(struct vrs_model_reader *reader)
{
    return vrs_setting_flag(vrs_setting(reader->root, VRS_KEY_TIED) ? reader->root : reader->text,
                            VRS_KEY_TIED);
}

void vrs_read_head(struct vrs_model_reader *reader, uint64_t width)
{
    const char *name = reader->class_name;
    uint64_t words = reader->model->info.vocabulary_size;
    reader->tally.part = VRS_PART_HEAD;
    if (vrs_ends_with(name, "Classification") ||
        (vrs_ends_with(name, "Model") && !strstr(name, "Head")))
        return;
    vrs_tally_table(&reader->tally, is_tied(reader) ? 0 : words, width);
    vrs_tally_vector(&reader->tally, vrs_has_trait(reader, VRS_BIASED_HEAD) ? words : 0);
}

static void add_towers(struct vrs_model_reader *reader, const struct vrs_wrapper *wrapper)
{
    vrs_model *model = reader->model;
    struct vrs_config *config = reader->root.config;
    if (!wrapper) {
        model->uncounted = vrs_arena_format(
            &model->arena, "the weights that \"%.80s\" adds to its language model are unknown",
            model->info.architecture);
    } else if (vrs_setting(reader->root, "vision_config") && !config->missing) {
        struct vrs_section vision = vrs_section_child(reader->root, "vision_config");
        vrs_section_set_defaults(vision, wrapper->vision_defaults);
        reader->tally.part = VRS_PART_VISION;
        reader->tally.layer = VRS_NO_LAYER;
        wrapper->add_towers(reader, vision);
        if (config->missing) /* which has no bearing on the layers */
            model->uncounted =
                vrs_arena_format(&model->arena, "the settings give no %s", config->missing);
        config->missing = NULL;
    }
}

void vrs_model_read_json(vrs_model *model, struct vrs_config *config)
{
    struct vrs_section root = vrs_config_root(config), text = find_text(root);
    vrs_model_info *info = &model->info;
    const char *type = vrs_setting_text(root, "model_type"), *text_type = NULL;
    const struct vrs_wrapper *wrapper = vrs_wrapper_find(type);
    struct vrs_model_reader reader = {model, vrs_family_find(type), root, root,
                                      .class_name = vrs_setting_text(root, "architectures") ?: ""};
    bool is_wrapped = !reader.family;
    if (is_wrapped) {
        text_type = *text.prefix ? vrs_setting_text(text, "model_type") : NULL;
        if (wrapper && (!text_type || vrs_same_text(text_type, type)))
            text_type = wrapper->text_type;
        reader.text = text;
        reader.family = vrs_family_find(text_type);
    }
    info->architecture = vrs_arena_string(&model->arena, type ?: text_type);
    reader.tally = vrs_tally_begin(model, root, text);
    if (!reader.family) {
        if (type || text_type)
            vrs_model_set_unknown(model, "the architecture \"%.80s\" is unknown",
                                  text_type ?: type);
        else
            vrs_model_set_unknown(model, "the config names no model_type");
        return;
    }

    vrs_section_set_defaults(reader.text, reader.family->defaults);
    info->max_context_tokens = context_tokens(reader.text);
    if (vrs_has_trait(&reader, VRS_UNCOUNTED))
        model->uncounted = vrs_arena_format(
            &model->arena, "a config of \"%.80s\" tells its layers, but not its weights",
            info->architecture);
    if (vrs_setting_flag(reader.text, "add_cross_attention") ||
        (reader.family->read == vrs_read_bert && vrs_setting_flag(reader.text, "is_decoder")))
        vrs_model_set_unknown(model, "\"%.80s\" made into a decoder of another model is unknown",
                              info->architecture);
    if (vrs_setting_size(reader.text,
                         "num_nextn_predict_layers|mtp_num_hidden_layers|num_mtp_modules"))
        info->left_out = "the layers for multi-token prediction";
    (reader.family->read ?: vrs_read_decoder)(&reader);
    info->hidden_size = reader.hidden;
    if (is_wrapped)
        add_towers(&reader, wrapper);
    vrs_tally_end(&reader.tally, root);
}

/* Encoders, which keep no state, and the decoders that attend to them. A text classifier's last
 * small matrix is not counted. */
#include "residency/model/family.h"

struct block {
    uint64_t heads, head_size, mlp_size;
    bool is_decoder, is_gated, has_bias, has_key_bias;
};

static void add_blocks(struct vrs_model_reader *reader, size_t count, struct block block)
{
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden, attentions = 1 + block.is_decoder;
    uint64_t head_size = block.head_size ?: hidden / block.heads, width = block.heads * head_size;
    vrs_layer decoding = {.kind = VRS_LAYER_FULL,
                          .kv_heads = block.heads,
                          .cross_heads = block.heads,
                          .key_size = head_size,
                          .value_size = head_size};
    reader->model->info.attention_heads = block.heads;
    for (size_t i = 0; i < count; i++) {
        tally->layer = (int32_t)reader->model->layers.count;
        tally->part = VRS_PART_ATTENTION;
        vrs_tally_linear(tally, 2 * attentions, hidden, width, block.has_bias);
        vrs_tally_linear(tally, attentions, hidden, width, block.has_key_bias);
        vrs_tally_linear(tally, attentions, width, hidden, block.has_bias);
        tally->part = VRS_PART_MLP;
        vrs_tally_mlp(tally, 1, hidden, block.mlp_size, block.is_gated, block.has_bias);
        vrs_tally_norm(tally, (attentions + 1) * hidden * (1 + block.has_bias));
        vrs_model_add_layer(reader->model, block.is_decoder ? decoding : (vrs_layer){0});
    }
    tally->layer = VRS_NO_LAYER;
}

static void add_biased_encoder(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    vrs_tally_norm(&reader->tally, 2 * reader->hidden);
    add_blocks(reader, vrs_needed_layers(text, VRS_KEY_LAYERS),
               (struct block){.heads = vrs_needed_size(text, VRS_KEY_HEADS),
                              .mlp_size = vrs_needed_size(text, VRS_KEY_INNER),
                              .has_bias = true,
                              .has_key_bias = true});
    reader->tally.part = VRS_PART_HEAD;
}

void vrs_read_bert(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden = vrs_needed_size(text, VRS_KEY_HIDDEN);
    uint64_t segments = vrs_setting_size(text, "type_vocab_size");
    vrs_read_embedding(reader, hidden);
    vrs_tally_table(tally, vrs_needed_count(text, VRS_KEY_CONTEXT) + segments, hidden);
    add_biased_encoder(reader);
    bool is_masked = vrs_ends_with(reader->class_name, "MaskedLM");
    /* The pooler, or the like of it before the head. DistilBERT has no segments and no pooler. */
    vrs_tally_linear(tally, is_masked || segments, hidden, hidden, true);
    if (is_masked) {
        vrs_tally_norm(tally, 2 * hidden);
        vrs_tally_vector(tally, reader->model->info.vocabulary_size);
        vrs_read_head(reader, hidden);
    }
}

static uint64_t label_count(struct vrs_model_reader *reader)
{
    if (!vrs_ends_with(reader->class_name, "Classification"))
        return 0;
    const struct vrs_setting *labels = vrs_setting(reader->text, "id2label");
    return labels ? labels->member_count : vrs_setting_size(reader->text, "num_labels") ?: 2;
}

void vrs_read_vit(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden = vrs_needed_size(text, VRS_KEY_HIDDEN), pixels = 1,
             patches = 1;
    for (size_t axis = 0; axis < 2; axis++) {
        uint64_t patch = vrs_setting_size_at(text, "patch_size", axis) ?: 16;
        pixels *= patch;
        patches *= (vrs_setting_size_at(text, "image_size", axis) ?: 224) / patch;
    }
    tally->part = VRS_PART_EMBEDDING;
    vrs_tally_linear(tally, 1, vrs_needed_size(text, "num_channels") * pixels, hidden, true);
    vrs_tally_table(tally, patches + 2, hidden); /* with the class token, and its position */
    add_biased_encoder(reader);
    vrs_tally_linear(tally, 1, hidden, label_count(reader) ?: hidden, true);
}

static void add_normed_convolution(struct vrs_weight_tally *tally, uint64_t inputs,
                                   uint64_t outputs, uint64_t kernel)
{
    vrs_tally_table(tally, outputs, inputs * kernel * kernel);
    vrs_tally_norm(tally, 2 * outputs);
}

void vrs_read_resnet(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    const struct vrs_setting *stages = vrs_setting(text, "depths");
    bool is_basic = vrs_same_text(vrs_setting_text(text, "layer_type"), "basic");
    uint64_t inputs = vrs_needed_size(text, "embedding_size");
    size_t count = stages ? vrs_min(stages->count, 8) : vrs_needed_size(text, "depths");
    tally->part = VRS_PART_VISION;
    add_normed_convolution(tally, vrs_needed_size(text, "num_channels"), inputs, 7);
    for (size_t stage = 0; stage < count; stage++) {
        uint64_t outputs = vrs_setting_size_at(text, "hidden_sizes", stage);
        uint64_t depth = vrs_min(vrs_setting_size_at(text, "depths", stage), VRS_MODEL_MAX_LAYERS);
        tally->layer = (int32_t)stage;
        for (size_t i = 0; i < depth; i++, inputs = outputs) {
            uint64_t narrow = is_basic ? outputs : outputs / 4;
            if (inputs != outputs || (stage && !i))
                add_normed_convolution(tally, inputs, outputs, 1);
            add_normed_convolution(tally, inputs, narrow, is_basic ? 3 : 1);
            add_normed_convolution(tally, narrow, narrow, 3);
            add_normed_convolution(tally, narrow, is_basic ? 0 : outputs, 1);
        }
        vrs_model_add_layer(reader->model, (vrs_layer){0});
    }
    tally->layer = VRS_NO_LAYER;
    tally->part = VRS_PART_HEAD;
    vrs_tally_linear(tally, 1, inputs, label_count(reader), true);
}

void vrs_read_stateless(struct vrs_model_reader *reader)
{
    const char *key = "num_hidden_layers|n_layer";
    size_t count = vrs_setting(reader->text, key) ? vrs_needed_layers(reader->text, key) : 0;
    for (size_t i = 0; i < count; i++)
        vrs_model_add_layer(reader->model, (vrs_layer){0});
}

void vrs_read_t5(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    uint64_t hidden = reader->hidden = vrs_needed_size(text, VRS_KEY_HIDDEN);
    struct block block = {
        vrs_needed_size(text, VRS_KEY_HEADS), vrs_needed_size(text, "d_kv"),
        vrs_needed_size(text, VRS_KEY_INNER),
        .is_gated = vrs_starts_with(vrs_setting_text(text, "feed_forward_proj") ?: "", "gated")};
    uint64_t stacks = vrs_ends_with(reader->class_name, "EncoderModel") ? 1 : 2;
    reader->model->info.max_context_tokens = 0; /* its positions are relative */
    vrs_read_embedding(reader, hidden);
    vrs_tally_table(&reader->tally,
                    stacks * vrs_needed_size(text, "relative_attention_num_buckets"), block.heads);
    vrs_tally_norm(&reader->tally, stacks * hidden);
    add_blocks(reader, vrs_needed_layers(text, VRS_KEY_LAYERS), block);
    block.is_decoder = true;
    if (stacks == 2)
        add_blocks(reader, vrs_needed_layers(text, "num_decoder_layers|" VRS_KEY_LAYERS), block);
    vrs_read_head(reader, hidden);
}

static void add_bart_stacks(struct vrs_model_reader *reader, bool has_key_bias)
{
    struct vrs_section text = reader->text;
    struct block block = {.heads = vrs_needed_size(text, "encoder_attention_heads"),
                          .mlp_size = vrs_needed_size(text, "encoder_ffn_dim"),
                          .has_bias = true,
                          .has_key_bias = has_key_bias};
    vrs_tally_norm(&reader->tally, 4 * reader->hidden);
    add_blocks(reader, vrs_needed_layers(text, "encoder_layers"), block);
    block.heads = vrs_needed_size(text, "decoder_attention_heads");
    block.mlp_size = vrs_needed_size(text, "decoder_ffn_dim");
    block.is_decoder = true;
    add_blocks(reader, vrs_needed_layers(text, "decoder_layers"), block);
    vrs_read_head(reader, reader->hidden);
}

void vrs_read_bart(struct vrs_model_reader *reader)
{
    uint64_t hidden = reader->hidden = vrs_needed_size(reader->text, VRS_KEY_HIDDEN);
    vrs_read_embedding(reader, hidden);
    vrs_tally_table(&reader->tally, 2 * (vrs_needed_count(reader->text, VRS_KEY_CONTEXT) + 2),
                    hidden);
    add_bart_stacks(reader, true);
}

void vrs_read_whisper(struct vrs_model_reader *reader)
{
    struct vrs_section text = reader->text;
    struct vrs_weight_tally *tally = &reader->tally;
    uint64_t hidden = reader->hidden = vrs_needed_size(text, VRS_KEY_HIDDEN);
    uint64_t frames = vrs_needed_count(text, "max_source_positions");
    reader->model->info.encoder_tokens = frames;
    vrs_read_embedding(reader, hidden);
    vrs_tally_table(tally, frames + vrs_needed_count(text, VRS_KEY_CONTEXT), hidden);
    vrs_tally_linear(tally, 1, 3 * vrs_needed_size(text, "num_mel_bins"), hidden, true);
    vrs_tally_linear(tally, 1, 3 * hidden, hidden, true);
    add_bart_stacks(reader, false);
}

/* Recurrent layers and attention, with onnxruntime's fused forms. */
#include "plan/onnx/rules.h"

void onnx_rule_recurrent(struct onnx_call *call)
{
    bool is_batch_first = onnx_int(call, "layout", 0);
    int64_t steps = onnx_dim(call, 0, is_batch_first), batch = onnx_dim(call, 0, !is_batch_first);
    int64_t ways = onnx_text_is(call, "direction", "bidirectional") ? 2 : 1;
    int64_t hidden = onnx_int(call, "hidden_size", onnx_dim(call, 2, -1));
    onnx_set(call, 0,
             is_batch_first ? ONNX_SHAPE(batch, steps, ways, hidden)
                            : ONNX_SHAPE(steps, ways, batch, hidden));
    for (size_t i = 1; i <= 2; i++)
        onnx_set(call, i,
                 is_batch_first ? ONNX_SHAPE(batch, ways, hidden)
                                : ONNX_SHAPE(ways, batch, hidden));
}

/* An input as [batch, heads, sequence, head size], which it may be already. */
static struct onnx_shape by_heads(struct onnx_call *call, size_t index, const char *heads_name)
{
    struct onnx_shape in = onnx_input_shape(call, index);
    if (in.rank == 4)
        return in;
    onnx_require(call, in.rank == 3, "input %zu has neither 3 nor 4 axes", index);
    int64_t heads = onnx_positive(call, heads_name, 0);
    return ONNX_SHAPE(in.dims[0], heads, in.dims[1], onnx_divide(call, in.dims[2], heads));
}

static void attend(struct onnx_call *call, const char *query_heads, const char *key_heads,
                   size_t past_index)
{
    struct onnx_shape query = by_heads(call, 0, query_heads), key = by_heads(call, 1, key_heads);
    struct onnx_shape value = by_heads(call, 2, key_heads), out = query;
    out.dims[3] = value.dims[3];
    if (onnx_input(call, 0)->shape.rank == 3) {
        out = ONNX_SHAPE(query.dims[0], query.dims[2]);
        onnx_append(call, &out, (__int128)query.dims[1] * value.dims[3]);
    }
    if (onnx_has_input(call, past_index))
        key.dims[2] += onnx_dim(call, past_index, 2);
    value.dims[2] = query.dims[3] = key.dims[2];
    onnx_set(call, 0, out);
    onnx_set(call, 1, key);
    onnx_set(call, 2, value);
    onnx_set(call, 3, query);
}

void onnx_rule_attention(struct onnx_call *call)
{
    attend(call, "q_num_heads", "kv_num_heads", 4);
}

void onnx_rule_multi_head_attention(struct onnx_call *call)
{
    if (!onnx_has_input(call, 2) || onnx_has_input(call, 8))
        onnx_give_up(call, ONNX_UNKNOWN,
                     "packed inputs or a shared cache, for which there is no rule");
    attend(call, "num_heads", "num_heads", 6);
}

void onnx_rule_group_query_attention(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    int64_t heads = onnx_positive(call, "num_heads", 0),
            key_heads = onnx_positive(call, "kv_num_heads", 0);
    int64_t head_size = onnx_divide(call, onnx_dim(call, 0, 2),
                                    onnx_has_input(call, 1) ? heads : heads + 2 * key_heads);
    onnx_resize(call, &out, 2, (__int128)heads * head_size);
    onnx_set(call, 0, out);

    /* A cache that is long enough already is shared between past and present. */
    int64_t total = onnx_int_item(call, onnx_elements_of(call, 6), 0);
    struct onnx_shape cache = ONNX_SHAPE(out.dims[0], key_heads, 0, head_size);
    if (onnx_has_input(call, 3))
        cache = onnx_input_shape(call, 3);
    onnx_resize(call, &cache, 2, total > cache.dims[2] ? total : cache.dims[2]);
    for (size_t i = 1; i <= 2; i++) {
        onnx_set(call, i, cache);
        onnx_set_type(call, i, onnx_input(call, onnx_has_input(call, 3) ? 3 : 0)->type);
    }
}

void onnx_rule_fused_attention(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    struct onnx_list sizes = onnx_numbers(call, "qkv_hidden_sizes");
    onnx_resize(call, &out, onnx_axis(call, 2, out.rank),
                sizes.count ? onnx_int_item(call, sizes, 2)
                            : onnx_divide(call, onnx_dim(call, 1, 1), 3));
    onnx_set(call, 0, out);

    int64_t heads = onnx_positive(call, "num_heads", 0), total = out.dims[1];
    size_t past = call->known->operand;
    if (onnx_has_input(call, past))
        total =
            onnx_dim(call, past, 3) + (onnx_int(call, "past_present_share_buffer", 0) ? 0 : total);
    onnx_set(call, 1,
             ONNX_SHAPE(2, out.dims[0], heads, total, onnx_divide(call, out.dims[2], heads)));
}

void onnx_rule_embed_layer_norm(struct onnx_call *call)
{
    struct onnx_shape out = onnx_input_shape(call, 0);
    onnx_append(call, &out, onnx_dim(call, 2, 1));
    onnx_set(call, 0, out);
    onnx_set(call, 1, ONNX_SHAPE(out.dims[0]));
    onnx_set(call, 2, out);
}

/* describe_checkpoint MODEL: all that <vramscope/checkpoint.h> says of a model, as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <vramscope/checkpoint.h>

static void print_text(const char *before, const char *text)
{
    printf("%s%s", before, text ? "\"" : "null");
    for (const char *at = text; at && *at; at++)
        printf((unsigned char)*at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    printf("%s", text ? "\"" : "");
}

static void print_tensors(const vrs_checkpoint *checkpoint)
{
    const vrs_checkpoint_tensor *tensor;
    for (size_t i = 0; (tensor = vrs_checkpoint_tensor_at(checkpoint, i)); i++) {
        print_text(i ? ",\n" : "", vrs_checkpoint_find_tensor(checkpoint, tensor->name)->name);
        print_text(":{\"type\":", tensor->type->name);
        print_text(",\"part\":", vrs_part_name(tensor->part));
        print_text(",\"path\":", vrs_checkpoint_shard_at(checkpoint, tensor->shard)->path);
        printf(",\"layer\":%d,\"bytes\":%" PRIu64 ",\"offset\":%" PRIu64 ",\"shape\":[",
               tensor->layer, tensor->bytes, tensor->offset_bytes);
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            printf("%s%" PRIu64, axis ? "," : "", tensor->shape[axis]);
        printf("]}");
    }
}

static void print_metadata(const vrs_checkpoint *checkpoint)
{
    const vrs_metadata *entry;
    for (size_t i = 0; (entry = vrs_checkpoint_metadata_at(checkpoint, i)); i++) {
        entry = vrs_checkpoint_find_metadata(checkpoint, entry->key);
        print_text(i ? ",\n" : "", entry->key);
        if (entry->text) {
            print_text(":", entry->text);
        } else if (entry->numbers) {
            printf(":%s", entry->is_array ? "[" : "");
            for (uint64_t item = 0; item < entry->count; item++)
                printf("%s%.17g", item ? "," : "", entry->numbers[item]);
            printf("%s", entry->is_array ? "]" : "");
        } else {
            printf(":{\"count\":%" PRIu64 "}", entry->count);
        }
    }
}

int main(int argc, char **argv)
{
    vrs_checkpoint *checkpoint;
    if (vrs_checkpoint_open(argv[argc - 1], &checkpoint) != VRS_OK) {
        fprintf(stderr, "%s\n", vrs_last_error());
        return 2;
    }
    const vrs_checkpoint_info *info = vrs_checkpoint_describe(checkpoint);
    print_text("{\"format\":", (const char *[]){"config", "safetensors", "gguf"}[info->format]);
    print_text(",\"path\":", info->path);
    print_text(",\"config\":", info->config_path);
    print_text(",\"index\":", info->index_path);
    printf(",\"bytes\":%" PRIu64 ",\"values\":%" PRIu64 ",\"index_bytes\":%" PRIu64
           ",\"shards\":%zu,\"layers\":%u,\"big_endian\":%d,\"notes\":[",
           info->weight_bytes, info->value_count, info->index_total_bytes, info->shard_count,
           info->layer_count, info->is_big_endian);
    for (size_t i = 0; i < info->note_count; i++)
        print_text(i ? "," : "", info->notes[i]);
    printf("],\"tensors\":{");
    print_tensors(checkpoint);
    printf("},\"metadata\":{");
    print_metadata(checkpoint);
    printf("}}\n");
    vrs_checkpoint_close(checkpoint);
    return 0;
}

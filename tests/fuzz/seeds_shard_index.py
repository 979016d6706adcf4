"""Indexes of shards, with a shard and without."""

from checkpoint_writer import index, safetensors
from corpus import FILE_BREAK


def seeds():
    shard = safetensors({"a": 40, "b.layers.1.c": 8})
    listed = index({"a": "input.dev1", "b.layers.1.c": "./input.dev1"}, 48)
    return {
        "whole.json": listed + FILE_BREAK + shard,
        "bare.json": index({"a": "one.safetensors", "b": "below/two.bin"}, 1 << 40),
    }

"""From what the user typed to a model's files: folders, indexes, split sets and the cache."""

import gzip
import hashlib
import os
from pathlib import Path

import pytest
from checkpoint_harness import describe, lay_out, refusal
from checkpoint_writer import F32, gguf, index, safetensors
from harness import only

INDEX = "model.safetensors.index.json"
FIRST, SECOND = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
CONFIG = {"config.json": b"{}"}
SHARDS = {FIRST: safetensors({"a": 10}), SECOND: safetensors({"b": 20, "c": 30})}
LISTED = {INDEX: index({"c": SECOND, "a": FIRST, "b": SECOND}, 60)}
SHARDED = CONFIG | LISTED | SHARDS
NO_CACHE = dict.fromkeys(
    ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "TRANSFORMERS_CACHE", "XDG_CACHE_HOME"], ""
)


def weights(size):
    return safetensors({"w": size})


def quantised(size):
    return gguf([("w", [size // 4], F32)])


def split(stem, count=3, tensors=3):
    def member(number):
        keys = {"split.no": ("H", number), "split.count": ("H", count)}
        return gguf([(f"w{number}", [8], F32)], keys | {"split.tensors.count": ("i", tensors)})

    return {f"{stem}-{n + 1:05}-of-{count:05}.gguf": member(n) for n in range(count)}


@pytest.mark.parametrize("name", [".", "./", INDEX, FIRST, SECOND])
def test_shards_by_any_of_their_names(name, tmp_path):
    model = describe(name, cwd=lay_out(tmp_path, SHARDED))
    assert (model["bytes"], model["index_bytes"], model["shards"]) == (60, 60, 2)
    assert list(model["tensors"]) == ["a", "b", "c"]
    assert (Path(model["config"]).name, model["notes"]) == ("config.json", [])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b", ", b",\r\n\t"),
        lambda text: text.decode().encode("utf-16"),
        lambda text: text.replace(b'"model-', b'"./model\\u002d').replace(b"60", b'"60"'),
        lambda text: text.replace(b"60", b"60.0"),
        gzip.compress,
    ],
)
def test_variants_of_an_index(change, tmp_path):
    model = describe(lay_out(tmp_path, SHARDED | {INDEX: change(LISTED[INDEX])}))
    assert (model["bytes"], model["index_bytes"]) == (60, 60)


VARIANTS = SHARDED | {
    "consolidated.safetensors": weights(61),
    "model.safetensors.index.fp16.json": index({"w": "model.fp16-00001-of-00001.safetensors"}),
    "model.fp16-00001-of-00001.safetensors": weights(30),
    "adapter_model.safetensors": weights(2),
    "._model.safetensors": b"from macOS",
}
QUANTISATIONS = {
    "m-Q4_K.gguf": quantised(4),
    "m-Q4_K_M.gguf": quantised(8),
    "m-BF16.gguf": quantised(12),
    "m-F16.gguf": quantised(16),
    "mmproj-F16.gguf": quantised(20),
} | split("Q8_0/m-Q8_0")
FROM_ZERO = {f"m-0000{n}-of-00001.safetensors": safetensors({f"w{n}": 5}) for n in (0, 1)}
STALE = {INDEX: index({"a": "model-00001-of-00009.safetensors"}, 999)}


@pytest.mark.parametrize(
    ("files", "choice", "size", "note"),
    [
        (VARIANTS, "", 60, "not counted: adapter_model.safetensors, consolidated.safetensors, mod"),
        (VARIANTS, ":fp16", 30, INDEX),
        (VARIANTS, ":consolidated", 61, INDEX),
        (VARIANTS, ":adapter", 2, "add-on"),
        ({"model.safetensors": weights(8), "model.fp16.safetensors": weights(4)}, "", 8, "fp16"),
        ({"m.gguf": quantised(8), "mmproj-m.gguf": quantised(4)}, "", 8, "mmproj-m.gguf"),
        (QUANTISATIONS, ":q4_k", 4, "m-Q4_K_M.gguf"),
        (QUANTISATIONS, ":Q4_K_M", 8, "m-Q4_K.gguf"),
        (QUANTISATIONS, ":F16", 16, "mmproj"),
        (QUANTISATIONS, ":Q8_0", 96, "m-F16.gguf"),
        (split("m"), "", 96, ""),
        (SHARDS, "", 60, ""),
        (SHARDS | STALE, "", 60, ""),
        (FROM_ZERO, "", 10, ""),
        ({INDEX: index({"w": "in/x.safetensors"}), "in/x.safetensors": weights(7)}, "", 7, ""),
        (SHARDED | {FIRST: safetensors({"a": 10, "b": 99})}, "", 60, "1 second copy"),
        ({"unet/model.safetensors": weights(3)}, "", 3, "from a sub-folder"),
        (CONFIG, "", 0, ""),
        (CONFIG | LISTED, "", 0, "lists 2 shards, and none is there"),
        (CONFIG | {"pytorch_model.bin": b"PK"}, "", 0, "pytorch_model.bin was not read"),
        (CONFIG | {"2_Dense/model.safetensors": weights(3)}, "", 0, "not counted: 2_Dense/"),
    ],
)
def test_the_model_in_a_folder(files, choice, size, note, tmp_path):
    model = describe(f"{lay_out(tmp_path, files)}{choice}")
    assert model["bytes"] == size
    assert note in " ".join(model["notes"])
    assert bool(note) == bool(model["notes"])


def test_an_index_of_pickles_gives_its_total(tmp_path):
    shard = "pytorch_model-00001-of-00001.bin"
    files = CONFIG | {"pytorch_model.bin.index.json": index({"a": shard}, 77), shard: b"PK"}
    model = describe(lay_out(tmp_path, files))
    assert (model["format"], model["index_bytes"]) == ("config", 77)
    assert shard in only(model["notes"])


def test_a_config_that_is_named_stands_alone(tmp_path):
    model = describe(lay_out(tmp_path, SHARDED) / "config.json")
    assert (model["format"], model["index"], model["config"]) == ("config", None, model["path"])
    assert describe("/dev/stdin", input="{}")["config"] == "/dev/stdin"


def without(files, name):
    return {key: content for key, content in files.items() if name not in key}


def pointing_at(name):
    return SHARDED | {INDEX: index({"a": FIRST, "b": name})}


@pytest.mark.parametrize(
    ("files", "name", "cause"),
    [
        (without(SHARDED, SECOND), "", f"{SECOND} is missing (1 of 2 is)"),
        (without(SHARDS, FIRST), f"/{SECOND}", f"{FIRST} is missing"),
        (without(split("m"), "00002-"), "", "m-00002-of-00003.gguf is missing"),
        (without(SHARDED, FIRST) | {f"{FIRST}.part": b""}, "", "Finish the incomplete download"),
        (SHARDED | {f"{FIRST}.aria2": b""}, "", f"{FIRST} is an unfinished download"),
        (CONFIG | {".cache/huggingface/download/x.incomplete": b""}, "", "incomplete download"),
        (pointing_at("../x.safetensors"), "", 'outside its folder, to "../x.safetensors"'),
        (pointing_at("a/../../x"), f"/{INDEX}", "outside its folder"),
        (pointing_at("/absent/x.safetensors"), "", "outside its folder"),
        (pointing_at("./../x"), "", "outside its folder"),
        (pointing_at(7), "", "has no valid file name"),
        (pointing_at(FIRST), "", 'puts tensor "b" in'),
        (SHARDED | {INDEX: LISTED[INDEX][:70]}, "", "ends in the middle of its JSON"),
        (SHARDED | {INDEX: b"{}"}, "", "lists no tensors"),
        (SHARDED | {SECOND: quantised(4)}, "", "not in the format of the other shards"),
        (SHARDS | {SECOND: SHARDS[FIRST]}, "", 'both have a tensor "a"'),
        ({"m.gguf": split("m")["m-00002-of-00003.gguf"]}, "", "file 2 of a split set of 3"),
        (split("m", tensors=4), "", "should have 4 tensors, but has 3"),
        (QUANTISATIONS, "", "5 models: Q8_0/m-Q8_0-00001-of-00003.gguf, m-BF16.gguf, m-F16.gguf"),
        (QUANTISATIONS, ":Q4", "2 models: m-Q4_K.gguf, m-Q4_K_M.gguf"),
        (QUANTISATIONS, ":Q2", 'matches "Q2". It has Q8_0/'),
        ({"pytorch_model.bin": b"PK"}, "", "pytorch_model.bin, which vramscope does not read"),
        ({"README.md": b""}, "", "has no safetensors, GGUF or config.json"),
        (CONFIG, "/absent.gguf", "there is no file or folder"),
    ],
)
def test_a_folder_that_is_refused(files, name, cause, tmp_path):
    message = refusal(f"{lay_out(tmp_path, files)}{name}")
    assert str(tmp_path) in message
    assert cause in message


def test_a_shard_that_is_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(lay_out(tmp_path, without(SHARDED, FIRST)) / FIRST)
    assert "not a regular file" in refusal(tmp_path)


def cache(hub, files, name="org/tiny", commit="abc123", ref="main"):
    """Lays a revision out as huggingface_hub does, and returns the model's folder."""
    folder = hub / f"models--{name.replace('/', '--')}"
    lay_out(folder, {f"refs/{ref}": commit.encode()} if ref else {})
    (folder / "snapshots" / commit).mkdir(parents=True)
    for file, content in files.items():
        blob = f"blobs/{hashlib.sha256(content).hexdigest()}"
        lay_out(folder, {blob: content})
        (folder / "snapshots" / commit / file).symlink_to(f"../../{blob}")
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("HF_HUB_CACHE", "~/x", "x"),
        ("HUGGINGFACE_HUB_CACHE", "~/x", "x"),
        ("TRANSFORMERS_CACHE", "~/x", "x"),
        ("HF_HOME", "~/x", "x/hub"),
        ("XDG_CACHE_HOME", "~/x", "x/huggingface/hub"),
        ("HF_HOME", "", ".cache/huggingface/hub"),
    ],
)
def test_where_the_cache_is(variable, value, place, tmp_path):
    cache(tmp_path / place, SHARDED)
    model = describe("org/tiny", env=NO_CACHE | {"HOME": tmp_path, variable: value})
    assert (model["bytes"], Path(model["config"]).name) == (60, "config.json")


def test_names_and_revisions(hub):
    folder = cache(hub, SHARDED)
    cache(hub, without(QUANTISATIONS, "/"), commit="def456", ref="refs/pr/1")
    cache(hub, {"model.safetensors": weights(5)}, "org/pinned", ref=None)
    for name in ("tiny", "ORG/Tiny", "hf://org/tiny", "org/tiny@main", "org/tiny@abc", folder):
        assert describe(name)["bytes"] == 60
    for name in ("org/tiny@refs/pr/1:Q4_K_M", "tiny@def456:Q4_K_M", f"{folder}@def:Q4_K_M"):
        assert describe(name)["bytes"] == 8
    assert describe("org/pinned")["bytes"] == 5
    assert 'no revision "v2"' in refusal("org/tiny@v2")
    assert "def456" in refusal("org/tiny@../..")
    assert f"Hugging Face cache ({hub})" in refusal("org/other")
    cache(hub, CONFIG, "rival/tiny")
    assert "rival/tiny" in refusal("tiny")


def test_a_cached_download_that_stopped(hub):
    lay_out(cache(hub, without(SHARDED, SECOND)), {"blobs/12.incomplete": b"x"})
    assert f"{SECOND} is missing (1 of 2 is). Finish the incomplete" in refusal("org/tiny")
    lay_out(cache(hub, CONFIG, "org/begun"), {"blobs/34.incomplete": b"x"})
    assert "34.incomplete" in refusal("org/begun")
    assert describe("org/begun:config.json")["format"] == "config"
    (cache(hub, SHARDED, "org/pruned") / "snapshots" / "abc123" / FIRST).resolve().unlink()
    assert f"{FIRST} is a link to ../../blobs/" in refusal("org/pruned")

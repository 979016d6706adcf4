"""Small PyTorch memory snapshots, and the parts that tests build others from."""

import pickle

MIB = 1 << 20
BASE = 0x7F00_0000_0000
START_US = 1_760_000_000_000_000


def frame(file, line, name):
    return {"filename": file, "line": line, "name": name}


def at(line):
    return [frame("/project/train.py", line, "step")]


def entry(action, address, size, **more):
    return {"action": action, "addr": address, "size": size, "stream": 0} | more


def freed(address, size, **more):
    return [entry(action, address, size, **more) for action in ("free_requested", "free_completed")]


def oom(size, device_free, **more):
    return {"action": "oom", "size": size, "device_free": device_free, "stream": 0} | more


def block(address, size, state="active_allocated", **more):
    rounded = -(-size // 512) * 512
    return {"address": address, "size": rounded, "requested_size": size, "state": state} | more


def segment(address, size, *blocks, **more):
    return {"device": 0, "address": address, "total_size": size, "blocks": list(blocks)} | more


def snapshot(segments, *traces, **more):
    """Entries that have no time get one, 10 microseconds after the last."""
    timed = [[{"time_us": START_US + 10 * i} | e for i, e in enumerate(t)] for t in traces]
    return {"segments": segments, "device_traces": timed} | more


def annotation(stage, name, microseconds):
    return {"stage": stage, "name": name, "device": 0, "time_us": START_US + microseconds}


def seeds():
    mixed = [
        frame("??", 0, "c10::cuda::CUDACachingAllocator::malloc()"),
        frame("/lib/libtorch.so", 4096, "f"),
        frame("C:\\env\\Lib\\site-packages\\torch\\x.py", 3, "relu"),
        *at(7),
    ]
    history = [
        *freed(BASE + MIB, 100, frames=at(1)),
        entry("segment_map", BASE + 2 * MIB, 6 * MIB),
        entry("alloc", BASE + 2 * MIB, 3 * MIB, frames=mixed, user_metadata="forward"),
        entry("segment_unmap", BASE + 6 * MIB, 2 * MIB),
        entry("segment_alloc", 1 << 63, 2 * MIB),
        oom(9 * MIB, MIB, frames=mixed),
        entry("segment_free", 1 << 63, 2 * MIB),
    ]
    blocks = [block(BASE, 7), block(BASE + 2 * MIB, 3 * MIB, frames=mixed)]
    modern = snapshot(
        [segment(BASE, 6 * MIB, *blocks, is_expandable=True, segment_pool_id=(0, 1))],
        history,
        external_annotations=[annotation("START", "step", 5), annotation("END", "step", 35)],
        allocator_settings={"garbage_collection_threshold": 0.5, "max_split_size": -1},
        host_segments=[segment(4096, 1024, block(4096, 1000), device=-1)],
    )
    old = {"size": 512, "state": "active_allocated", "history": [{"real_size": 4, "frames": at(2)}]}
    return {
        "modern.pickle": pickle.dumps(modern, 4),
        "protocol2.pickle": pickle.dumps(modern, 2),
        "old.pickle": pickle.dumps([segment(BASE, 2 * MIB, old)], 3),
    }

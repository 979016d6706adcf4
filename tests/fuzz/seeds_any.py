"""One file of each format, as it is and packed, for the code that tells them apart."""

import gzip

import zstandard
from corpus import TARGETS, seeds_of


def seeds():
    files = {}
    for target in TARGETS:
        if target != "any":
            files[target] = min(seeds_of(target).values(), key=len)
    log = b"7,10:00:00.000001,allocate,0x1000,256,0\n"
    files["log.gz"] = gzip.compress(log[:9], mtime=0) + gzip.compress(log[9:], mtime=0)
    files["log.zst"] = zstandard.compress(log)
    files["log.utf16.gz"] = gzip.compress(log.decode().encode("utf-16"), mtime=0)
    return files

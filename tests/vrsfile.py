"""A second writer and reader of .vrs files, which follows docs/trace-format.md and shares no code
with the C one. Tests use it to check that page, and to make traces that no runtime here can."""

import struct
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import zstandard

FILE_MAGIC = bytes.fromhex("89 56 52 53 0d 0a 1a 0a")
CHUNK_MAGIC = bytes.fromhex("f7 43 68 6b")
FILE_HEADER_BYTES, CHUNK_HEADER_BYTES = 56, 32
WORD = (1 << 64) - 1
SEALED = 1
KILLED, EXITED, EXEC = range(3)
FORKED, NO_TIMES = 1, 2
RUNTIME_MODULE, SCRIPT_MODULE, INTERPRETER_MODULE = 1, 2, 4

# From <vramscope/event.h>.
DEVICE, MANAGED, PINNED, HOST = range(4)
NO_PROCESS_TOTAL, PINNED_TRACED = 1, 2
ROUNDED, HANDLES, CACHING, DRIVER, TENSORS, JOINED_LATE = 1, 2, 4, 8, 16, 32
SEGMENT, HANDLE, PREEXISTING, STATIC, BORROWED, RECLAIMED = 1, 2, 4, 8, 16, 32
LIMIT, RECOVERED = 1, 2
LAUNCHED = 2
KERNEL, COPY, MEMSET = 1, 2, 3

# kind: (type, texts, fields). A field's last character may say how it is stored: + plus one,
# * from the last block, @ from the event's time, - zigzag. Fields beyond these are called `rest`.
LAYOUTS = {
    "alloc": (1, "", "heap block* bytes stack stream flags"),
    "free": (2, "", "heap block* stream flags"),
    "map": (3, "", "heap block* address bytes flags"),
    "unmap": (4, "", "heap block* address bytes flags"),
    "failure": (5, "", "heap bytes stack flags limit limit_name error_name"),
    "totals": (6, "", "heap known allocated reserved largest_free as_of@"),
    "heap_end": (7, "", "heap"),
    "sample": (8, "", "device known capacity free process others"),
    "call": (9, "", "function start@ call result- stack stream flags"),
    "activity": (
        10,
        "",
        "work device start@ end@ name call stack stream bytes direction source destination "
        "source_kind destination_kind",
    ),
    "range_begin": (11, "text", "range"),
    "range_end": (12, "", "range"),
    "lost": (13, "", "count type"),
    "thread": (14, "", "thread unix_ns"),
    "summary": (15, "text", "row"),
    "process": (
        128,
        "host program boot_id",
        "pid+ parent_pid+ rank+ flags unix_ns birth rank_count",
    ),
    "name": (129, "text", "id"),
    "device": (130, "runtime name uuid pci_address", "id ordinal+ capacity flags"),
    "heap": (131, "name runtime", "id space device ordinal+ parent flags"),
    "function": (132, "runtime name parameters", "id"),
    "module": (133, "path build_id", "id flags size modified_ns"),
    "stack": (134, "", "id end"),
    "symbol": (135, "function file", "module offset line inlined"),
    "notice": (136, "text", "id"),
    "join": (137, "", "id inner outer"),
}
KINDS = {layout[0]: kind for kind, layout in LAYOUTS.items()}
FIRST_DEFINITION = 128


def layout(kind):
    """A kind may also be the number of a type that the format does not have yet."""
    type_, texts, fields = LAYOUTS.get(kind, (kind, "", ""))
    return type_, texts.split(), [(field.rstrip("+*@-"), field[-1]) for field in fields.split()]


def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc(data, state=0xFFFFFFFF):
    for byte in data:
        state = state >> 8 ^ CRC_TABLE[(state ^ byte) & 0xFF]
    return state


def varint(value):
    size = max(1, -(-value.bit_length() // 7))
    if size > 8:
        return b"\0" + value.to_bytes(8, "little")
    return (value << size | 1 << size - 1).to_bytes(size, "little")


def zigzag(difference):
    difference &= WORD
    return 2 * difference if difference < 1 << 63 else 2 * (WORD - difference) + 1


def unzigzag(coded):
    return -(coded + 1) // 2 if coded & 1 else coded // 2


def checked(header):
    return header + struct.pack("<I", crc(header))


def gauge(value):
    low = value.to_bytes(6, "little")
    return low + struct.pack("<H", crc(low) & 0xFFFF)


def encode(records):
    """One chunk's payload. A record is a dict with its `kind`, and for an event its `time`."""
    payload, time, block = bytearray(), 0, 0
    for record in records:
        type_, texts, fields = layout(record["kind"])
        known = {"kind", "time", "rest", *texts, *(name for name, _ in fields)}
        assert known >= record.keys(), record
        body = bytearray()
        if type_ < FIRST_DEFINITION:
            body += varint(record["time"] - time)
            time = record["time"]
        for name in texts:
            text = (record.get(name) or "").encode(errors="surrogateescape")
            body += varint(len(text)) + text
        for name, form in fields:
            value = record.get(name)
            if form == "+":
                value = 0 if value is None else value + 1
            value = value or 0
            if form == "*":
                value, block = zigzag(value - block), value
            elif form in "@-":
                value = zigzag(value - time if form == "@" else value)
            body += varint(value)
        body += b"".join(map(varint, record.get("rest", ())))
        payload += bytes([type_]) + varint(len(body)) + body
    return bytes(payload)


def chunk(lane, payload, codec=0, unused_bytes=0):
    stored = zstandard.compress(payload) if codec else payload
    size = CHUNK_HEADER_BYTES + len(stored) + unused_bytes
    header = CHUNK_MAGIC + struct.pack("<4I", size, lane, codec, len(payload) if codec else 0)
    published = struct.pack("<2I", len(stored), crc(stored, crc(header)))
    return checked(header) + published + stored + bytes(unused_bytes)


def assemble(chunks, version=1, flags=0, ending=EXITED, errno=0, dropped=0):
    body = b"".join(chunks)
    header = checked(FILE_MAGIC + struct.pack("<3I", version, flags, FILE_HEADER_BYTES))
    gauges = (FILE_HEADER_BYTES + len(body), ending, errno, dropped)
    return header + b"".join(map(gauge, gauges)) + body


class Bytes:
    """Reads from the front of some bytes."""

    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def varint(self):
        first = self.data[self.at]
        size = (first & -first).bit_length()
        if not size:
            return int.from_bytes(self.take(9)[1:], "little")
        return int.from_bytes(self.take(size), "little") >> size

    def sized(self):
        return self.take(self.varint())


def decode(payload):
    records, time, block, data = [], 0, 0, Bytes(payload)
    while data:
        type_ = data.take(1)[0]
        body = Bytes(data.sized())
        record = {"kind": KINDS.get(type_, type_)}
        _, texts, fields = layout(record["kind"])
        if type_ < FIRST_DEFINITION:
            record["time"] = time = time + body.varint()
        for name in texts:
            record[name] = body.sized().decode(errors="surrogateescape") or None
        for name, form in fields:
            value = None if form == "+" else 0
            if body:
                value = body.varint()
                if form == "+":
                    value = value - 1 if value else None
                elif form == "*":
                    value = block = block + unzigzag(value) & WORD
                elif form in "@-":
                    value = time + unzigzag(value) & WORD if form == "@" else unzigzag(value)
            record[name] = value
        while body:
            record.setdefault("rest", []).append(body.varint())
        records.append(record)
    return records


def from_columns(payload):
    data = Bytes(payload)
    shapes = [(data.varint(), data.varint()) for _ in range(data.varint())]
    order = data.take(sum(count for _, count in shapes))
    tables = [(data.take(size * count), count) for size, count in shapes]
    records = [iter([table[row::count] for row in range(count)]) for table, count in tables]
    assert not data
    return b"".join(next(records[shape]) for shape in order)


@dataclass
class Chunk:
    offset: int
    size: int
    lane: int
    records: list


class File:
    """An intact trace, read whole. Every checksum is verified."""

    def __init__(self, path):
        data = Path(path).read_bytes()
        assert data[:8] == FILE_MAGIC and data[:24] == checked(data[:20])
        self.version, self.flags, offset = struct.unpack_from("<3I", data, 8)
        gauges = [int.from_bytes(data[at : at + 6], "little") for at in range(24, 56, 8)]
        assert data[24:56] == b"".join(map(gauge, gauges))
        extent, self.ending, self.errno, self.dropped = gauges
        self.chunks = []
        while offset < extent:
            self.chunks.append(self.read_chunk(data, offset))
            offset += self.chunks[-1].size
        assert offset == extent <= len(data)

        self.definitions = [r for part in self.chunks if not part.lane for r in part.records]
        events = [r for part in self.chunks if part.lane for r in part.records]
        self.events = sorted(events, key=lambda event: event["time"])

    @staticmethod
    def read_chunk(data, offset):
        assert data[offset : offset + 4] == CHUNK_MAGIC
        size, lane, codec, plain_size, header_crc, length, payload_crc = struct.unpack_from(
            "<7I", data, offset + 4
        )
        payload = data[offset + CHUNK_HEADER_BYTES :][:length]
        assert header_crc == crc(data[offset : offset + 20])
        assert payload_crc == crc(payload, header_crc)
        if codec:
            payload = zstandard.decompress(payload, plain_size)
        assert plain_size == (len(payload) if codec else 0)
        return Chunk(offset, size, lane, decode(from_columns(payload) if codec == 2 else payload))

    def defined(self, kind):
        return [record for record in self.definitions if record["kind"] == kind]


class Trace:
    """A trace in the making. Each event comes 1 µs after the last, unless it gives its `time`."""

    def __init__(self, **process):
        defaults = {"kind": "process", "host": "node0", "program": "app", "pid": 4242}
        self.definitions = [defaults | process]
        self.lanes = defaultdict(list)
        self.time = 0
        self.last_ids = Counter()
        self.stacks, self.frames = {}, {}
        self.script = self.define("module", path="app.py", flags=SCRIPT_MODULE)

    def define(self, kind, **values):
        self.last_ids[kind] += 1
        self.definitions.append({"kind": kind, "id": self.last_ids[kind]} | values)
        return self.last_ids[kind]

    def name(self, text):
        return self.define("name", text=text)

    def device(self, ordinal=0, runtime="cuda", **values):
        return self.define("device", ordinal=ordinal, runtime=runtime, **values)

    def heap(self, name="heap", **values):
        return self.define("heap", name=name, **values)

    def frame(self, function):
        if function not in self.frames:
            self.frames[function] = number = len(self.frames) + 1
            symbol = {"function": function, "file": "/src/app.py", "line": number}
            self.definitions.append(
                {"kind": "symbol", "module": self.script, "offset": number} | symbol
            )
        return self.script, self.frames[function]

    def stack(self, *functions, end=0):
        """The id of a stack of script frames, innermost first."""
        if (functions, end) not in self.stacks:
            words = [word for function in functions for word in self.frame(function)]
            self.stacks[functions, end] = self.define("stack", end=end, rest=words)
        return self.stacks[functions, end]

    def event(self, kind, time=None, lane=1, site=None, **values):
        """`site` is short for a stack of that one function."""
        self.time = self.time + 1000 if time is None else time
        if site:
            values["stack"] = self.stack(site)
        self.lanes[lane].append({"kind": kind, "time": self.time} | values)

    def alloc(self, heap, block, size, site=None, **values):
        self.event("alloc", heap=heap, block=block, bytes=size, site=site, **values)

    def free(self, heap, block, **values):
        self.event("free", heap=heap, block=block, **values)

    def failure(self, heap, size, site=None, **values):
        self.event("failure", heap=heap, bytes=size, site=site, **values)

    def figures(self, kind, values):
        """An event whose `known` has a bit for each of the later fields that is given."""
        names = [name for name, _ in layout(kind)[2][2:] if name != "as_of"]
        known = sum(1 << bit for bit, name in enumerate(names) if name in values)
        self.event(kind, known=known, **values)

    def sample(self, device, **values):
        self.figures("sample", {"device": device} | values)

    def totals(self, heap, **values):
        self.figures("totals", {"heap": heap} | values)

    def chunks(self, events_per_chunk=100, **form):
        yield chunk(0, encode(self.definitions), **form)
        for lane, events in self.lanes.items():
            for first in range(0, len(events), events_per_chunk):
                part = events[first : first + events_per_chunk]
                opening = {"kind": "thread", "time": part[0]["time"], "thread": lane}
                yield chunk(lane, encode([opening, *part]), **form)

    def write(self, path, **header):
        Path(path).write_bytes(assemble(self.chunks(), **header))
        return path

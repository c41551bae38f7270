"""Made-up perf.data files, for what perf cannot record without a PMU. `python3 perf_data.py DIR` writes fuzz seeds."""

import struct
import sys
from pathlib import Path

IP, TID, TIME, CALLCHAIN, CPU, PERIOD = 1, 1 << 1, 1 << 2, 1 << 5, 1 << 7, 1 << 8
REGS_USER, STACK_USER, IDENTIFIER = 1 << 12, 1 << 13, 1 << 16
FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN | REGS_USER | STACK_USER
FREQUENCY, SAMPLE_ID_ALL, SWITCHES = 1 << 10, 1 << 18, 1 << 26
USER, EXEC = 2, 1 << 13
START = 10**9
PID, CODE, COUNTER = 100, 0x400000, 7


def record(kind, body, misc=USER):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def side_band(kind, body, time, misc=USER, tid=PID):
    return record(kind, body + bytes(-len(body) % 8) + struct.pack("<IIQQQ", PID, tid, START + time, 0, COUNTER), misc)


def cycles(period, flags=0):
    """The attributes of the one event. Its samples have the frame pointer, stack pointer and pc of x86-64."""
    return struct.pack("<IIQQQQQ32xQI36x", 0, 128, 0, period, FIELDS, 0, flags | SAMPLE_ID_ALL, 0b111 << 6, 32)


def start():
    """An exec, which maps /missing/app at CODE and /missing/library a page further on."""
    return (side_band(3, struct.pack("<II", PID, PID) + b"app\0", 0, USER | EXEC)
            + side_band(1, struct.pack("<IIQQQ", PID, PID, CODE, 0x1000, 0) + b"/missing/app\0", 0)
            + side_band(1, struct.pack("<IIQQQ", PID, PID, CODE + 0x1000, 0x1000, 0) + b"/missing/library\0", 0))


def sample(time, offset, period):
    stack = struct.pack("<4Q", 0x7010, CODE + 0x800, 0, 0)
    return record(9, struct.pack("<QQIIQQQ", COUNTER, CODE + offset, PID, PID, START + time, 0, period)
                  + struct.pack("<QQQQQQ", 0, 2, 0x7000, 0x7000, CODE + offset, 32) + stack + struct.pack("<Q", 32))


def task(kind, time, tid=PID):
    """A fork (7) or an exit (4)."""
    return side_band(kind, struct.pack("<IIIIQ", PID, PID, tid, PID, START + time), time, tid=tid)


ROUND = record(68, b"")


def compressed(records):
    """As zstd's raw blocks, cut so that the records straddle them."""
    pieces = [records[at:at + 100] for at in range(0, len(records), 100)]
    blocks = [(len(piece) << 3).to_bytes(3, "little") + piece for piece in pieces]
    blocks[0] = b"\x28\xb5\x2f\xfd\0\0" + blocks[0]
    return b"".join(record(83, struct.pack("<Q", len(block)) + block) for block in blocks)


def pipe(attributes, records):
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, attributes + struct.pack("<Q", COUNTER)) + records


def file(attributes, records, machine=b"x86_64"):
    entry = len(attributes) + 16
    data = 104 + 8 + entry
    header = b"PERFILE2" + struct.pack("<6Q16xQ24x", 104, entry, 112, entry, data, len(records), 1 << 6)
    feature = struct.pack("<I16s", 16, machine)
    return (header + struct.pack("<Q", COUNTER) + attributes + struct.pack("<QQ", 104, 8) + records
            + struct.pack("<QQ", data + len(records) + 16, len(feature)) + feature)


if __name__ == "__main__":
    story = (start() + sample(20, 16, 5) + task(7, 10, PID + 1) + ROUND + side_band(14, b"", 30, USER | EXEC)
             + sample(40, 32, 9) + ROUND + task(4, 50) + side_band(2, bytes(16), 60))
    (Path(sys.argv[1]) / "file").write_bytes(file(cycles(1000, SWITCHES), story))
    (Path(sys.argv[1]) / "pipe").write_bytes(pipe(cycles(1000, FREQUENCY), compressed(story) + story))

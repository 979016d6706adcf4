"""Small RMM logs."""

HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"
ROWS = """\
7,23:59:59.999990,allocate,0x7f0000000000,4096,0
8,00:00:00.000010,allocate,0x7f0000002000,1024,0x55d0c0de0000
7,23:59:59.999999,allocate,(nil),0,0
7,00:00:01.000000,allocate failure,(nil),85899345920,0x2
8,00:00:02.000000,free,0x7f0000000000,4096,0
"""


def seeds():
    saved = (
        'sep=;\r\n"My ""log"""\r\n;size;ACTION;Pointer;Time\r\n'
        '0;"1.048.576";allocate; 0x10 ;10:00:00,5\r\n\r\n# note\r\n'
        '1;1,024E+03;free;0x10;1900-01-01 09:30:00:000001\r\n2;"1\n'
    )
    return {
        "log.dev1.csv": (HEADER + ROWS).encode(),
        "excerpt.csv": ROWS.encode()[:-9],
        "saved.csv": saved.encode()[:-5],
    }

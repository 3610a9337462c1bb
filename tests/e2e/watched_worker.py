"""The stand-in worker, which on SIGUSR1 writes what it has in use to the file that HEAP_REPORT names.

Resident memory swings by tens of megabytes with what the allocator keeps free, and so would hide a slow leak.
"""

import ctypes
import gc
import json
import os
import signal
import sys
from pathlib import Path

from devstack.host import worker


class Mallinfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


def report(*_):
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    heap = mallinfo()
    in_use = {"small objects": sys.getallocatedblocks(), "heap kilobytes": (heap.uordblks + heap.hblkhd) // 1000}
    Path(os.environ["HEAP_REPORT"]).write_text(json.dumps(in_use))


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, report)
    worker.main()

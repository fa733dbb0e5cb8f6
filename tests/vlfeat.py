"""VLFeat's C library, as an outside oracle."""

import ctypes
import ctypes.util
import functools
import sys
from pathlib import Path

import numpy as np

DOUBLE = 2
FISHER_IMPROVED = 0x3
VLAD_SQUARE_ROOT = 0x2


@functools.cache
def _library():
    found = next(Path(sys.prefix, "lib").glob("libvl.*"), None) or ctypes.util.find_library("vl")
    assert found, "VLFeat is missing: run the tests with `make test`"
    return ctypes.CDLL(str(found))


def _call(function, size, *arguments, flags):
    encoding = np.zeros(size)
    kept = [a if isinstance(a, int) else np.ascontiguousarray(a, np.float64) for a in arguments]
    passed = [ctypes.c_ulonglong(a) if isinstance(a, int) else a.ctypes for a in kept]
    getattr(_library(), function)(encoding.ctypes, DOUBLE, *passed, flags)
    return encoding


def fisher(x, weights, means, variances):
    k, d = means.shape
    return _call("vl_fisher_encode", 2 * k * d, means, d, k, variances, weights, x, len(x), flags=FISHER_IMPROVED)


def vlad(x, centres, assignments):
    k, d = centres.shape
    return _call("vl_vlad_encode", k * d, centres, d, k, x, len(x), assignments, flags=VLAD_SQUARE_ROOT)

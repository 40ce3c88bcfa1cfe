"""Calls into the C library. The VM's Python imports this too, and has no pytest."""

import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    """For a call through ctypes."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result

"""Keeping glibc's allocator from holding on to memory that the models have freed. Elsewhere this does nothing."""

import ctypes
import platform

M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Otherwise each thread that has run a model keeps a heap of its own, as large as its longest text needed.

    It holds for the whole process, so it is for Keepwell's own commands to call, before they start a thread.
    """
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Loading a tokenizer takes about twice the memory that it keeps."""
    if _glibc:
        _glibc.malloc_trim(0)

"""A full disk, on systems with resource limits."""

from contextlib import contextmanager


@contextmanager
def disk_that_holds(size):
    """Python ignores SIGXFSZ, so a write past this size fails as on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

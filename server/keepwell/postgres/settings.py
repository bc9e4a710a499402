"""PostgreSQL's settings. They are passed at every launch, so a new release can change them."""

import sys

DURABILITY = {
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    # `ensure_running` restarts it instead: PostgreSQL 18.4 hangs if told to stop during its own restart.
    "restart_after_crash": "off",
}

# Sized for 100,000 halfvec(384) rows on a laptop: about 80 MB of vectors and an HNSW graph twice that.
RESOURCES = {
    "max_connections": "60",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "512MB",
    "autovacuum_work_mem": "64MB",
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
}

# Errors, details and statements can quote text that a user later erases. For the server's log,
# the level `log` ranks above `error` and below `fatal`.
LOGGING = {
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_parameter_max_length": "0",
    "log_checkpoints": "off",
    "log_autovacuum_min_duration": "-1",
    "log_timezone": "UTC",
}

PER_PLATFORM = {
    # A container's /dev/shm holds 64 MB, and systemd empties it when a user logs out.
    "linux": {"dynamic_shared_memory_type": "mmap"},
    # A plain fsync on macOS leaves the data in the drive's cache.
    "darwin": {"wal_sync_method": "fsync_writethrough"},
}

SETTINGS = DURABILITY | RESOURCES | LOGGING | PER_PLATFORM.get(sys.platform, {})

"""The PostgreSQL that Keepwell runs for itself when it is given no other."""

from keepwell.postgres.embedded import EmbeddedPostgres

__all__ = ["EmbeddedPostgres"]

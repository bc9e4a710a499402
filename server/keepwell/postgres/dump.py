"""Backup files, in pg_dump's custom format."""

from pathlib import Path

from keepwell.exceptions import InvalidInput
from keepwell.files import atomic_write
from keepwell.postgres import programs
from keepwell.postgres.address import DATABASE, Address
from keepwell.postgres.log import Log

SIGNATURE = b"PGDMP"


def write(address: Address, target: Path, log: Log) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(target) as draft:
        dump = programs.run(
            "pg_dump", "--format=custom", f"--file={draft}", variables=address.client_variables
        )
        if dump.returncode:
            raise log.failure(f"The backup to {target} failed: {dump.stderr.strip()}")


def is_backup(path: Path) -> bool:
    """A dump of some other database has the same signature, but not Keepwell's tables."""
    listing = programs.run("pg_restore", "--list", str(path.absolute()))
    return listing.returncode == 0 and " keepwell_revision " in listing.stdout


def check(source: Path) -> None:
    try:
        with source.open("rb") as file:
            signature = file.read(len(SIGNATURE))
    except OSError as error:
        raise InvalidInput(f"The backup {source} cannot be read: {error.strerror}.") from error
    if signature != SIGNATURE:
        raise InvalidInput(f"{source} is not a backup. Give a file that `keepwell backup` wrote.")


def load(address: Address, source: Path, log: Log) -> None:
    options = [f"--dbname={DATABASE}", "--single-transaction", "--no-owner", "--no-privileges"]
    step = programs.run("pg_restore", *options, str(source.absolute()), variables=address.client_variables)
    if step.returncode == 0:
        step = programs.run("vacuumdb", "--analyze-only", variables=address.client_variables)
    if step.returncode:
        raise log.failure(
            f"{source} could not be restored, and the database is unchanged: {step.stderr.strip()}"
        )

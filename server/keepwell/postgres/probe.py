"""Proof that pgvector's machine code runs on this processor, taken once for each processor."""

import hashlib
import platform
from pathlib import Path

from keepwell.postgres import programs
from keepwell.postgres.address import Address
from keepwell.postgres.log import Log

# A short vector never reaches the vectorised loops. The rollback leaves no extension behind.
PROBE = """
BEGIN;
CREATE EXTENSION IF NOT EXISTS vector;
SELECT a::halfvec <=> b::halfvec, a::halfvec <#> b::halfvec, a::halfvec <-> b::halfvec,
       a::vector <=> b::vector
FROM array_fill(0.5::real, ARRAY[384]) AS a, array_fill(0.25::real, ARRAY[384]) AS b;
ROLLBACK;
"""
PSQL_LOST_CONNECTION = 2
CPU_INFO = Path("/proc/cpuinfo")


def check_pgvector(address: Address, receipt: Path, log: Log) -> None:
    fingerprint = _fingerprint()
    if receipt.exists() and receipt.read_bytes() == fingerprint:
        return
    probe = programs.run("psql", "--no-psqlrc", "--command", PROBE, variables=address.client_variables)
    if probe.returncode == PSQL_LOST_CONNECTION:
        log.wait_for_crash()
        raise log.failure(
            "The embedded PostgreSQL crashed on its first vector query. On x86-64 its pgvector needs a "
            f"processor with AVX2, which virtual machines and emulators may hide. To run here, "
            f"{programs.USE_EXTERNAL}."
        )
    if probe.returncode:
        raise log.failure(
            f"pgvector does not work in the embedded PostgreSQL: {probe.stderr.strip()}\n"
            f"Reinstall Keepwell, or {programs.USE_EXTERNAL}."
        )
    receipt.write_bytes(fingerprint)


def _fingerprint() -> bytes:
    lines = CPU_INFO.read_text().splitlines() if CPU_INFO.exists() else []
    features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    built = programs.installation().stat().st_mtime_ns
    return hashlib.sha256(f"{platform.node()} {platform.machine()} {features} {built}".encode()).digest()

"""Printing figures, and saving them with the raw results."""

import json
import os
import platform
from datetime import UTC, datetime
from pathlib import Path

import numpy as np


def percentiles(milliseconds: list[float]) -> dict[str, float]:
    return {f"p{rank} ms": float(np.percentile(milliseconds, rank)) for rank in (50, 95)}


def _cell(value) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3f}" if abs(value) <= 1 else f"{value:.2f}" if value < 10 else f"{value:.1f}"


class Report:
    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}.json"
        self.saved = {"machine": f"{platform.platform()}, {os.cpu_count()} cores"}
        self.complete = True

    def table(self, title: str, rows: dict[str, dict], raw=None) -> None:
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        lines = [["", *columns], ["---"] * (len(columns) + 1)]
        lines += [[name, *(_cell(row.get(column, "")) for column in columns)] for name, row in rows.items()]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        print(f"\n{title}")
        for line in lines:
            print("| " + " | ".join(map(str.ljust, line, widths)) + " |", flush=True)
        self._save(title, {"figures": rows, "raw": raw})

    def unknown(self, title: str, why: str) -> None:
        print(f"\n{title}: unknown. {why}", flush=True)
        self.complete = False
        self._save(title, {"figures": "unknown", "why": why})

    def _save(self, title: str, result: dict) -> None:
        self.saved[title] = result
        self.path.write_text(json.dumps(self.saved))

"""Reading the JSON Lines that `track` and `subscribe` write."""

import json
from pathlib import Path
from typing import Any

from posewire.errors import InputError

Row = dict[str, Any]


def read_results(path: Path) -> dict[int, Row]:
    """By frame number, without the tracks that are only being declared lost."""
    results = {}
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        try:
            if line.strip():
                row = json.loads(line)
                for kind in ("hands", "objects"):
                    row[kind] = [track for track in row.get(kind, []) if not track.get("state", "").endswith("LOST")]
                results[int(row.get("sequence", 0))] = row
        except (ValueError, AttributeError, TypeError) as error:
            raise InputError(
                f"line {number} of {path} is not a result; give the UTF-8 file that `track --out` wrote"
            ) from error
    return results

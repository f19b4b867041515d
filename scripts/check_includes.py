"""Checks that includes point one way: cli -> a part -> store -> lib."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PARTS = {"subscriber", "reporter", "watchdog", "scheduler", "dashboard"}
MAY_INCLUDE: dict[str, set[str]] = {
    "cli": {*PARTS, "store", "lib"},
    **{part: {"store", "lib"} for part in PARTS},
    "scheduler": {"reporter", "store", "lib"},  # the one link between parts
    "store": {"schema", "lib"},
    "lib": set(),
}
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def violations(folder: str) -> Iterator[str]:
    allowed = {folder, *MAY_INCLUDE[folder]}
    for source in sorted((ROOT / folder).rglob("*.[ch]")):
        for number, line in enumerate(source.read_text("utf-8").splitlines(), start=1):
            if not (include := INCLUDE.match(line)):
                continue
            header = Path(include[1])
            if header.parts[0] not in allowed or ".." in header.parts:
                yield (
                    f'{source.relative_to(ROOT)}:{number}: "{header}": an include here must '
                    f"begin with one of {', '.join(f'{name}/' for name in sorted(allowed))}"
                )


if __name__ == "__main__":
    found = [violation for folder in sorted(MAY_INCLUDE) for violation in violations(folder)]
    sys.exit("\n".join(found) or 0)

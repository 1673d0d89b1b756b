"""The redactor's two error rates: secrets that it leaves, and ordinary text that it changes.

    python benchmarks/redaction.py [FOLDER ...] [--show]

Each FOLDER holds real documentation (.md, .rst, .txt). `--show` prints every miss and every changed line.
"""

import argparse
from pathlib import Path

import redaction_cases as cases

from moorline.base.redaction import redact


def measure_cases(name: str, secrets: list[tuple[str, str]], prose: list[str], show: bool) -> None:
    missed = [text for text, secret in secrets if cases.leaks(secret, redact(text), text.replace(secret, ""))]
    changed = [text for text in prose if redact(text) != text]
    masked = len(secrets) - len(missed)
    print(
        f"{name}: {masked} of {len(secrets)} secrets masked; {len(changed)} of {len(prose)} sentences changed"
    )
    if show:
        for text in missed + changed:
            print(f"  {text!r} -> {redact(text)!r}")


def measure_documentation(folder: Path, show: bool) -> None:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".md", ".rst", ".txt"))
    total, changed = 0, []
    for path in files:
        text = path.read_text(encoding="utf-8", errors="replace")
        kept = set(redact(text).split("\n"))
        lines = [line for line in text.split("\n") if line.strip()]
        total += len(lines)
        changed += [line for line in lines if line not in kept]
    print(f"{folder}: {len(changed)} of {total:,} lines changed, in {len(files)} files")
    if show:
        for line in dict.fromkeys(changed):
            print(f"  {line.strip()[:200]!r} -> {redact(line.strip())[:200]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    measure_cases("Tuned", cases.TUNED, cases.TUNED_PROSE, arguments.show)
    measure_cases("Fresh", cases.FRESH, cases.FRESH_PROSE, arguments.show)
    for folder in arguments.folders:
        measure_documentation(folder, arguments.show)


if __name__ == "__main__":
    main()

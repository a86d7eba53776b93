#!/usr/bin/env python3
"""check_includes.py COMPILER FLAG…, from the project's root, where COMPILER is a Clang.

Fails unless each C++ file compiles by itself, is listed in a CMakeLists.txt, and includes only the layers
that its own layer links.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE_ROOTS = [Path("src"), Path("tests"), Path("include"), Path(".")]
SLOW_HEADERS = {"glm/glm.hpp", "filesystem", "fmt/format.h", "nlohmann/json.hpp", "CLI/CLI.hpp",
                "rules/diagnostic_helpers.hpp", "check/check.hpp", "support/harness.hpp"}
# Precompiling takes as long as it saves on this many files.
MIN_FILES_TO_PRECOMPILE = 3


def list_files() -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp", "*.hpp"]
    return [Path(name) for name in subprocess.check_output(command, text=True).splitlines()]


def find_includes(path: Path, opening: str) -> list[str]:
    """Returns the names that `path` includes with the delimiter `opening`, outside any #if."""
    text = re.sub(r"^#if.*?^#endif", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)
    return re.findall(rf'^#include {opening}([^">]+)', text, re.MULTILINE)


@cache
def collect_headers(path: Path, opening: str) -> frozenset[str]:
    """Like `find_includes`, but also through the project's headers."""
    included = [root / name for name in find_includes(path, '"') for root in INCLUDE_ROOTS]
    indirect = [collect_headers(header, opening) for header in included if header.is_file()]
    return frozenset(find_includes(path, opening)).union(*indirect)


def find_own_header(path: Path) -> Path | None:
    """Returns the header with the stem of the source file `path`, if that includes it first."""
    header = path.with_suffix(".hpp")
    first = re.match(r'#include "(.*)"', path.read_text())
    return header if first and header.as_posix().endswith(first[1]) else None


@cache
def collect_precompilable_headers(path: Path) -> frozenset[str]:
    """A source file also proves that its own header compiles, so only what that includes may precede it."""
    project_headers = collect_headers(find_own_header(path) or path, '"')
    return collect_headers(path, "<") | {name for name in project_headers if name.endswith(".hpp")}


@cache
def collect_linked_layers(layer: str) -> frozenset[str]:
    names = set(re.findall(r"\bmorphlint_(\w+)", Path("src", layer, "CMakeLists.txt").read_text()))
    linked = [name for name in names - {layer} if Path("src", name).is_dir()]
    return frozenset([layer]).union(*map(collect_linked_layers, linked))


def find_layer_errors(path: Path) -> list[str]:
    if path.parts[0] != "src":
        return []
    allowed = collect_linked_layers(path.parts[1]) | {"morphlint"}
    return [f"{path}: includes {name}, whose layer src/{path.parts[1]} does not link"
            for name in find_includes(path, '"') if name.split("/")[0] not in allowed]


def is_listed(path: Path, lists: list[Path]) -> bool:
    return any(os.path.relpath(path, file.parent) in re.split(r"[\s()]+", file.read_text()) for file in lists)


def run_compiler(command: list[str]) -> list[str]:
    result = subprocess.run(command, capture_output=True, text=True)
    return [result.stderr] if result.returncode else []


def find_compile_errors(compiler: list[str], files: list[Path]) -> list[str]:
    """Precompiles only headers that every one of `files` includes, which hides no missing include."""
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(os.cpu_count()) as pool:
        command = [*compiler, "-fsyntax-only"]
        if len(files) >= MIN_FILES_TO_PRECOMPILE:
            shared = frozenset.intersection(*map(collect_precompilable_headers, files))
            header, precompiled = Path(directory, "shared.hpp"), f"{directory}/shared.pch"
            header.write_text("".join(f"#include <{name}>\n" for name in sorted(shared)))
            subprocess.run([*compiler, "-fpch-instantiate-templates", header, "-o", precompiled], check=True)
            command += ["-include-pch", precompiled]
        return sum(pool.map(run_compiler, [[*command, str(file)] for file in files]), [])


def main() -> None:
    files = list_files()
    errors = [error for file in files for error in find_layer_errors(file)]
    # An unlisted test file would never run.
    lists = [*Path("src").glob("*/CMakeLists.txt"), Path("tests/CMakeLists.txt")]
    errors += [f"{file}: no CMakeLists.txt lists it" for file in files
               if file.parts[0] in ("src", "tests") and not is_listed(file, lists)]

    groups: defaultdict[frozenset[str], list[Path]] = defaultdict(list)
    for file in sorted(set(files) - set(map(find_own_header, files))):
        groups[collect_precompilable_headers(file) & SLOW_HEADERS].append(file)
    for group in groups.values():
        errors += find_compile_errors(sys.argv[1:], group)
    print(*errors, f"check_includes: {len(errors)} errors in {len(files)} files", sep="\n")
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()

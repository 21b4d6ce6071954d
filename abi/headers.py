"""What the headers promise, much of which abidiff cannot see: a line for each name and its value."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Programs have these sums compiled in.
SAMPLES = ["KYMO_USER(0)", "KYMO_USER(511)", "KYMO_IN_GROUP(0)", "KYMO_IN_GROUP(255)"]
SAMPLES += [f"kymo_bucket_start_ns({bucket})" for bucket in (0, 1, 2, 3, 62, 63)]
NOT_PROMISED = re.compile(r"KYMO_(API|INLINE|VERSION_(MINOR|PATCH))|\w+_")


def clang(source: str, headers: Path, *options: str) -> str:
    command = ["clang", "-xc", "-", f"-I{headers.parent}", *options]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def declarations(source: str, headers: Path) -> Iterator[Any]:
    dump = clang(source, headers, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=kymo_")
    for text in re.findall(r"^\{$.*?^\}$", dump, re.M | re.S):
        yield json.loads(text)


def evaluate(source: str, headers: Path, sums: list[str], scratch: Path) -> dict[str, str]:
    lines = "".join(f'printf(({each}) < 0 ? "%lld\\n" : "%llu\\n", (long long)({each}));\n' for each in sums)
    program = f"{source}#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    clang(program, headers, "-w", "-o", str(scratch / "values"))
    printed = subprocess.run([scratch / "values"], stdout=subprocess.PIPE, text=True, check=True).stdout
    return dict(zip(sums, printed.split(), strict=True))


def describe_headers(headers: Path, scratch: Path) -> str:
    source = "".join(f"#include <kymo/{path.name}>\n" for path in sorted(headers.glob("*.h")))
    facts = {f"<kymo/{path.name}>": "header" for path in headers.glob("*.h")}
    sums = list(SAMPLES)

    text = clang(source, headers, "-E", "-dD", "-P")
    for name, parameters, body in re.findall(r"^#define (KYMO_\w+)(\(.*?\))?(.*)", text, re.M):
        if NOT_PROMISED.fullmatch(name):
            continue
        if parameters:
            facts[name] = "macro" + re.sub(r"\w+", "_", parameters)
        elif body.strip():
            sums.append(name)
    # Once the macros are gone, only enumerators are in capitals.
    sums += sorted(set(re.findall(r"\bKYMO_\w+", re.sub(r"(?m)^#.*", "", text))))

    for item in declarations(source, headers):
        name = item.get("name", "")
        if item["kind"] in ("FunctionDecl", "TypedefDecl") and not NOT_PROMISED.fullmatch(name):
            facts[name] = item["type"]["qualType"]
        elif item["kind"] == "RecordDecl" and item.get("completeDefinition"):
            kind = f"{item['tagUsed']} {name}"
            sums += [f"sizeof({kind})", f"_Alignof({kind})"]
            for member in item["inner"]:
                if member["kind"] == "FieldDecl":
                    facts[f"{name}.{member['name']}"] = member["type"]["qualType"]
                    sums.append(f"offsetof({kind}, {member['name']})")

    facts |= evaluate(source, headers, sums, scratch)
    return "".join(f"{name} = {value}\n" for name, value in sorted(facts.items()))


def facts_in(description: str) -> dict[str, str]:
    return dict(re.findall(r"(.*) = (.*)", description))


def header_breaks(baseline: Path, description: str, growing: Path) -> list[str]:
    (may_grow,) = re.findall(r"name_regexp = (.*)", growing.read_text())
    old, new = facts_in(baseline.read_text()), facts_in(description)
    breaks = []
    for name, value in old.items():
        size_of = re.fullmatch(r"sizeof\(struct (\w+)\)", name)
        if name not in new:
            breaks.append(f"{name} is gone")
        elif size_of and re.match(may_grow, size_of[1]) and int(new[name]) > int(value):
            continue
        elif new[name] != value:
            breaks.append(f"{name} was {value}, and is {new[name]}")

    # An older program leaves padding unset, and its size would not tell.
    for name in sorted(new.keys() - old.keys()):
        member = re.fullmatch(r"offsetof\((.*), \w+\)", name)
        if member and int(new[name]) < int(old.get(f"sizeof({member[1]})", 0)):
            breaks.append(f"{name} is new, and is not past the old end")
    return breaks

"""What a library exports, from abidw, cut down to what is public."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

ABIDW = """abidw --drop-private-types --exported-interfaces-only --drop-undefined-syms --no-architecture
    --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --no-parameter-names
    --no-write-default-sizes --type-id-style hash""".split()


def types_used(declarations: list[Element], types: dict[str, Element]) -> list[Element]:
    """Another project's struct is kept as a name only, since its members are not kymo's promise."""
    used: dict[str, Element] = {}
    waiting = list(declarations)
    while waiting:
        for part in waiting.pop().iter():
            key = part.get("type-id", "")
            if key not in types or key in used:
                continue
            found = types[key]
            name = found.get("name", "")
            if found.tag == "class-decl" and not (name.startswith("kymo_") and len(found)):
                found = Element(found.tag, {"name": name, "is-struct": "yes", "is-declaration-only": "yes", "id": key})
            used[key] = found
            waiting.append(found)
    return sorted(used.values(), key=lambda each: (each.tag, each.get("name", ""), each.attrib["id"]))


def describe_library(library: Path, headers: Path) -> str:
    """In one sorted unit, so that moving code between files does not change it."""
    dump = subprocess.run([*ABIDW, "--headers-dir", headers, library], stdout=subprocess.PIPE, check=True)
    corpus = ElementTree.fromstring(dump.stdout)

    public = set()
    for symbols in corpus.findall("elf-function-symbols") + corpus.findall("elf-variable-symbols"):
        for symbol in list(symbols):
            version = symbol.get("version", "")
            if version.startswith("KYMO_PRIVATE"):
                symbols.remove(symbol)
            elif version:
                public.add(symbol.attrib["name"])

    types: dict[str, Element] = {}
    declarations: dict[str, Element] = {}
    for unit in corpus.findall("abi-instr"):
        corpus.remove(unit)
        for item in unit:
            name = re.sub("@.*", "", item.get("elf-symbol-id", ""))
            if name in public:
                declarations[name] = item
            elif "id" in item.attrib and len(item) >= len(types.get(item.attrib["id"], item)):
                types[item.attrib["id"]] = item
    # With -g1 there are functions, but no types.
    if public - set(declarations) or not any(len(each) for each in types.values()):
        raise SystemExit(f"{library} lacks debug information; build it with -g")

    ordered = [declarations[name] for name in sorted(declarations)]
    unit = ElementTree.SubElement(corpus, "abi-instr", {"address-size": "64", "language": "LANG_C11"})
    unit.extend(types_used(ordered, types) + ordered)
    ElementTree.indent(corpus, " ")
    return ElementTree.tostring(corpus, encoding="unicode") + "\n"


def library_breaks(baseline: Path, description: str, growing: Path, scratch: Path) -> list[str]:
    current = scratch / baseline.name
    current.write_text(description)
    options = ["--no-default-suppression", "--no-added-syms", "--suppressions", str(growing)]
    result = subprocess.run(["abidiff", *options, baseline, current], stdout=subprocess.PIPE, text=True)
    return [f"abidiff of {baseline.stem}:\n{result.stdout}"] if result.returncode != 0 else []

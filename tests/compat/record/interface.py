"""What programs are written against: symbols, C declarations, commands and options."""

import json
import re

from release import output_of

# How a header says that callers may allocate a struct, so that it cannot grow.
FIXED_STRUCT = re.compile(r"never[\s*]+(?:changes|grows)[^/]*/\s*typedef struct (\w+)")


def symbols(release):
    listing = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", release.library)
    return "".join(f"{line}\n" for line in sorted(listing.split()) if "@" in line)


def option_line(title, help_text):
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", help_text, re.MULTILINE)
    return " ".join([f"{title}:", *(name for row in rows for name in row if name)]) + "\n"


def options(release):
    overview = output_of(release.nntctl, "--help")
    lines = [
        option_line("nntd", output_of(release.nntd, "--help")),
        option_line("nntctl", overview),
    ]
    for command in re.findall(r"^  ([a-z]+(?: [a-z]+)?) +[A-Z]", overview, re.MULTILINE):
        help_text = output_of(release.nntctl, *command.split(), "--help")
        lines.append(option_line(f"nntctl {command}", help_text))
    return "".join(lines)


def fixed_structs(release):
    headers = [path for folder in release.include_folders for path in folder.rglob("*.h")]
    return {"nnt_error"}.union(*(FIXED_STRUCT.findall(path.read_text()) for path in headers))


def children(node, kind):
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def describe(node, fixed):
    """Yields lines of declarations.inc, each as a printf format and the numbers that it needs."""
    name = node.get("name", "")
    for constant in children(node, "EnumConstantDecl"):
        if constant["name"].startswith("NNT_"):
            yield f"CONSTANT({constant['name']}, %ld)", [constant["name"]]
    if not name.startswith("nnt_"):
        return
    spelling = node.get("type", {}).get("qualType", "")
    if node["kind"] == "FunctionDecl" or (node["kind"] == "TypedefDecl" and "(" in spelling):
        yield f"TYPE({name}, {spelling})", []
    if node["kind"] == "RecordDecl" and node.get("completeDefinition"):
        macro = "FIXED_STRUCT" if name in fixed else "GROWING_STRUCT"
        yield f"{macro}({name}, %ld)", [f"sizeof({name})"]
        for field in children(node, "FieldDecl"):
            member = field["name"]
            numbers = [f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})"]
            yield f"MEMBER({name}, {member}, %ld, %ld, {field['type']['qualType']})", numbers


def declarations(release, work):
    """clang lists the names, and a program built against the headers gives the numbers."""
    header = release.source / "client/include/nnt/nnt.h"
    dump = ["clang", *release.include_flags, "-fsyntax-only", "-Xclang", "-ast-dump=json", header]
    fixed = fixed_structs(release)
    program = ["#include <nnt/nnt.h>", "#include <stdio.h>", "int main(void) {"]
    for node in json.loads(output_of(*dump))["inner"]:
        for line, numbers in describe(node, fixed):
            arguments = "".join(f", (long){number}" for number in numbers)
            program.append(f'printf("{line}\\n"{arguments});')
    (work / "measure.c").write_text("\n".join([*program, "}"]))
    output_of("cc", *release.include_flags, work / "measure.c", "-o", work / "measure")
    return output_of(work / "measure")

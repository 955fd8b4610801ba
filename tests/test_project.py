"""The project itself: its generated reference, and the commands in its manual."""

import os
import re
import shutil

from support import PROGRAM, ROOT


def check_generated(name, text):
    """What follows the mark is generated, and UPDATE=1 writes it. Where lines wrap depends on the terminal."""
    page = ROOT / "docs" / name
    head, mark, old = page.read_text().partition("<!-- What follows is generated. -->\n")
    if os.environ.get("UPDATE"):
        page.write_text(head + mark + text)
    else:
        assert mark and old.split() == text.split(), "run: UPDATE=1 scripts/test.sh tests/test_project.py"


def test_the_command_reference_is_the_help_text_and_each_command_has_an_example(project):
    top = project.run("--help")
    text = "\n## Shared options\n\n```text\n" + top.split("Shared options:\n")[1].split("\n\nExample")[0] + "\n```\n"
    for command in re.findall(r"^  ([a-z]+) ", top.split("Commands:")[1].split("Options:")[0], re.MULTILINE)[:-1]:
        help = project.run(command, "--help")
        assert f"l4trelease {command}" in help.split("Example:")[1]
        own = re.sub(
            r"Shared options:.*?(?=Example)|(Options:\n)?  -h, --help +Print help\n", "", help, flags=re.DOTALL
        )
        text += f"\n## {command}\n\n```text\n" + re.sub(r"\n{3,}", "\n\n", own) + "```\n"
    check_generated("commands.md", text)
    completions = project.write("completions", project.run("completions", "bash"))
    assert (
        project.sh(
            f". {completions}; COMP_WORDS=(l4trelease insp); COMP_CWORD=1; _l4trelease l4trelease insp l4trelease; echo $COMPREPLY"
        )
        == "inspect"
    )


def test_the_key_reference_is_the_schema(project):
    tables, text = project.json("schema")["$defs"], ""
    for name in (
        "Release",
        "Package",
        "Source",
        "Build",
        "Dependency",
        "BuildDependency",
        "Cuda",
        "TargetKeys",
        "Toolchain",
        "Pin",
        "Ci",
    ):
        rows = "".join(f"| `{key}` | {value['description']} |\n" for key, value in tables[name]["properties"].items())
        title, _, more = tables[name]["description"].partition(". ")
        text += f"\n### {title}\n\n{more and more + chr(10) * 2}| key | meaning |\n| --- | --- |\n{rows}"
    check_generated("recipe.md", text)


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_readmes_commands_work(project):
    shutil.copytree(ROOT / "examples", project.dir / "examples")
    first, *others = blocks("README.md")
    cut, test = first.strip().splitlines()
    assert test.split()[0] in (ROOT / ".ci/run").read_text()
    assert project.sh(cut.replace("cargo run --release --", str(PROGRAM))).count("passed") == 2
    project.sh("cp -r examples/stack/gen my-project")
    assert all("passed" in project.sh(block) for block in others) and others


def test_the_first_release_page_works(project, github):
    shutil.copytree(ROOT / "examples", project.dir / "examples")
    said = project.sh("\n".join(blocks("docs/first-release.md")))
    assert "0, 1, 4, 9," in said and "v0.2.0 is sound" in said and github.latest == "v0.2.0"


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / link).exists(), (page, link)

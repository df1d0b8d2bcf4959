"""The programs in the manual and the Python examples run, and the man page is whole."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import clpulse

ROOT = Path(__file__).parents[2]
PACKAGE = Path(clpulse.__file__).parent
COMMAND = PACKAGE / "bin/clpulse"
PROGRAMS = {
    f"{page.stem}-{number}.{language}": text
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, (language, text) in enumerate(
        re.findall(r"^```(c|cpp|python)\n(.*?)^```", page.read_text(), re.S | re.M)
    )
    if "int main(" in text or text.startswith("import ")
}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_library_page_has_a_program():
    pages = {name.split("-")[0] for name in PROGRAMS}
    assert pages >= {"library", "caches", "profiles", "tuner", "c", "python"}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_of_the_manual_runs(name, tmp_path):
    source = tmp_path / name
    source.write_text(PROGRAMS[name])
    if source.suffix == ".python":
        assert output_of(sys.executable, source, cwd=tmp_path)
        return
    is_c = source.suffix == ".c"
    compiler = os.getenv("CC", "cc") if is_c else os.getenv("CXX", "c++")
    library = PACKAGE / "lib"
    output_of(compiler, "-std=c99" if is_c else "-std=c++20", "-Wall", "-Wextra", "-Wpedantic",
              "-Werror", f"-I{ROOT}/include", source, f"-L{library}", f"-Wl,-rpath,{library}",
              "-lclpulse", "-lOpenCL", cwd=tmp_path)
    assert output_of("./a.out", cwd=tmp_path)


@pytest.mark.parametrize(
    "name, said",
    [("event_times", "download"), ("asyncio_pipeline", "is right"), ("tuned_kernel", "is right")],
)
def test_an_example_runs(name, said):
    assert said in output_of(sys.executable, ROOT / f"examples/{name}.py")


def help_pages(*path):
    page = output_of(COMMAND, *path, "--help")
    yield page
    for name in re.findall(r"^  (\w+)", page.partition("Subcommands:")[2], re.M):
        yield from help_pages(*path, name)


def test_the_man_page_has_every_option():
    manual = (ROOT / "docs/clpulse.1").read_text().replace("\\-", "-")
    words = set(re.findall(r"^  (?:-h,)?([a-z-]+)", "".join(help_pages()), re.M))
    assert len(words) > 40
    assert [word for word in words if word not in manual] == []


@pytest.mark.parametrize(
    "line, offered",
    [
        ("c", "check compare cache"),
        ("cache ex", "export"),
        ("cache clear --k", "--keep-winners"),
        ("run --csv a.csv --summary-", "--summary-csv"),
        ("run --wait s", "sleep"),
        ("simulate be", "beignet"),
        ("simulate mesa sha256s", "sha256sum"),
        ("tune -- sha256s", "sha256sum"),
        ("run true --s", ""),
    ],
)
def test_bash_completes(line, offered):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                _clpulse "$1"; echo "${COMPREPLY[@]}" """
    completion = ROOT / "src/cli/completion.bash"
    found = output_of("bash", "-c", script, completion, COMMAND, *line.split())
    assert set(found.split()) == set(offered.split())


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert anchor in anchors, (page, file, anchor)

import re
import shlex
import shutil

import pytest
import typer

from sharekit.cli.app import COMMANDS, build_app
from tests.kdd import ROOT, example_lines
from tests.manual import blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_first_screen_says_how_to_install_and_test():
    first_screen = "\n".join(PAGES[0].read_text(encoding="utf-8").splitlines()[:20])
    assert first_screen.startswith("# sharekit\n")
    assert all(text in first_screen for text in ("make demo", "make test", "pip install"))


@pytest.mark.skipif(not shutil.which("tshark"), reason="the analyst's command is tshark")
@pytest.mark.usefixtures("_brief_training")
def test_the_commands(run, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "KDDTrain+.txt").write_text("\n".join(example_lines(1_000)))
    for line in "".join(blocks("../README.md", "sh")).splitlines():
        if line.startswith("sharekit "):
            result = run(*shlex.split(line, comments=True)[1:])
            assert result.returncode == 0, result.stderr
    assert (tmp_path / "KDDTrain+.synthetic.txt").exists()
    assert "10.20.1.11 " in (tmp_path / "result.txt").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text(encoding="utf-8"))
    assert [
        f"{name}#{anchor}"
        for name, anchor in links
        if anchor not in anchors(page.parent / (name or page.name))
    ] == []


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_page_is_listed():
    listing = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in listing] == []


def test_a_command_run_alone_finds_its_own_module():
    for names in COMMANDS.values():
        assert tuple(typer.main.get_command(build_app(names[0])).commands) == names

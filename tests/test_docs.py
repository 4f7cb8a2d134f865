"""The docs' examples run, and every command and option is documented."""

import glob
import re
import shlex
from pathlib import Path

import pytest

from benchmarks.serving import serving
from fscil_demo.cli import main as fscil
from fscil_demo.storage.history import History
from tests.helpers import PAPERS, run
from trainer.cli import main as trainer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "assets" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.weights
@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/collections.md", "docs/finding.md"])
def test_the_python_example_runs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,), variables = blocks(page, "python"), {}

    exec(example, variables)

    assert variables["model"].taught


@pytest.mark.weights
@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("guide.md", "zorblet-4.jpg: Zorblet"),
        ("presenting.md", "zorblet-4.jpg: none"),
        ("collections.md", "Read 3 classes"),
        ("deployment.md", "Wrote space"),
    ],
)
def test_a_guide_s_commands_run(page, expected, home, tmp_path, monkeypatch):
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    monkeypatch.chdir(tmp_path)
    output = ""

    for line in "".join(blocks(f"docs/{page}", "sh")).splitlines():
        words = [match for word in shlex.split(line)[1:] for match in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        result = run(fscil, *words)
        assert result.exit_code == 0, result.stderr
        output += result.stdout

    assert expected in output


@pytest.mark.weights
def test_the_api_s_example_runs(home, monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,), variables = blocks("docs/api.md", "python"), {}

    with serving() as server:
        exec(example.replace("http://127.0.0.1:7860", server.url), variables)
        variables["client"].close()

    assert [event.kind for event in History().events("default")] == ["remove", "enroll"]


def test_every_setting_of_the_papers_is_documented_and_every_documented_change_is_valid():
    text = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    owners = {name: paper.settings for paper in PAPERS.values() for name in paper.settings.model_fields}

    assert [name for name in owners if f"`{name}`" not in text] == []
    for name, value in re.findall(r"--set ([a-z_]+)=([\w.]+)", text):
        owners[name].parse({name: value})


@pytest.mark.parametrize(("group", "page"), [(fscil, "reference.md"), (trainer, "trainer.md")])
def test_every_command_and_option_is_documented(group, page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    names = {name for command in group.commands.values() for option in command.params for name in option.opts}
    options = {name for name in names if name.startswith("--")}

    assert [name for name in [*group.commands, *options] if name not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []

"""The docs' examples run, and every command and option is documented."""

import glob
import re
import shlex
from pathlib import Path

import pytest

from fscil_demo.cli import main as fscil
from tests.helpers import run
from trainer.cli import main as trainer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "assets" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.weights
@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_python_example_runs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,), variables = blocks(page, "python"), {}

    exec(example, variables)

    assert variables["model"].taught


@pytest.mark.weights
def test_the_guide_s_commands_run(home, monkeypatch):
    monkeypatch.chdir(ROOT)
    outputs = []

    for line in blocks("docs/guide.md", "sh")[0].splitlines():
        words = [match for word in shlex.split(line)[1:] for match in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        result = run(fscil, *words)
        assert result.exit_code == 0, result.stderr
        outputs.append(result.stdout)

    assert "zorblet-4.jpg: Zorblet" in outputs[1]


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

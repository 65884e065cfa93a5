"""`handrail tasks` reads the summaries without importing the tasks, and must read what an import would give."""

import json
import subprocess
import sys
from importlib.metadata import EntryPoint

import pytest

from handrail.formats import plugins


def test_tasks_are_listed_without_torch():
    program = "import sys, handrail.cli as cli; cli.main(['tasks', '--json']); assert 'torch' not in sys.modules"
    listed = json.loads(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout)
    loaded = {name: entry.load().summary for name, entry in plugins.registered("tasks").items()}
    assert {task["name"]: task["summary"] for task in listed["tasks"]} == loaded


@pytest.mark.parametrize(
    ("source", "imported"),
    [
        ("class Mine:\n summary = 'ri' 'ght'", False),
        ("class Mine:\n summary: str = 'right'\nclass Other:\n summary = 'wrong'", False),
        ("class Base:\n summary = 'right'\nclass Mine(Base):\n summary: str", True),
        ("class Mine:\n summary = f'{\"right\"}'", True),
        ("class Mine:\n summary = 'ri'\n summary += 'ght'", True),
        ("class Mine:\n summary = 'wrong'\nMine.summary = 'right'", True),
        ("class Mine:\n summary = 'wrong'\nMine = type('Mine', (), {'summary': 'right'})", True),
        ("@(lambda old: type('Mine', (), {'summary': 'right'}))\nclass Mine:\n summary = 'wrong'", True),
    ],
)
def test_a_module_is_imported_only_if_its_source_leaves_doubt(source, imported, tmp_path, monkeypatch):
    (tmp_path / "outside.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    found = plugins.constant(EntryPoint("mine", "outside:Mine", "handrail.tasks"), "summary")
    assert (found, bool(sys.modules.pop("outside", None))) == ("right", imported)


@pytest.mark.parametrize(("source", "told"), [("class Mine: pass", "no attribute 'summary'"), ("(", "SyntaxError")])
def test_a_broken_task_is_listed_with_its_error(source, told, handrail, tmp_path, monkeypatch):
    (tmp_path / "outside.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(plugins.registered("tasks"), "mine", EntryPoint("mine", "outside:Mine", "handrail.tasks"))
    summaries = {task["name"]: task["summary"] for task in handrail.json("tasks")["tasks"]}
    sys.modules.pop("outside", None)
    assert told in summaries["mine"] and "drone-hover" in summaries

"""The README and docs/, held to the product: their links, paths, commands, options and snippets."""

import ast
import re
import shlex
from dataclasses import fields, replace
from functools import cache
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

import pytest
import tomllib
import yaml

from handrail.cli import COMMANDS, main
from handrail.formats import plugins
from handrail.formats.reward_file import decode_reward
from handrail.formats.spec.reader import parse_spec
from handrail.formats.training import TrainSettings, read_train_settings
from handrail.real.drivers.choice import settings_of
from handrail.real.recordings.column_map import read_column_map
from handrail.robots.robot_file import load_robot, robot_as_data, robot_from_data
from handrail.zoo import locate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
INLINE = re.compile(r"`([^`]+)`")
OUR_FILE = re.compile(r"(?<![\w./-])(?:benchmarks|docs|examples|handrail|launch|scripts|tests)/[\w/-]+\.\w+")
FLAG = re.compile(r"--[a-z-]+")
ROBOT_OF_DRIVER = {"px4": "iris", "ackermann": "f1tenth", "ros2_control": "panda", "unitree": "go2"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def text_of(page):
    return page.read_text("utf-8")


def prose(page):
    return FENCED.sub("", text_of(page))


def blocks(page, language):
    return [code for named, code in FENCED.findall(text_of(page)) if named == language]


def links(page):
    """Each link within the project, as its file and its anchor."""
    found = re.findall(r"\]\(([^)\s]+)\)", INLINE.sub("", prose(page)))
    targets = (target.partition("#") for target in found if "://" not in target)
    return [((page.parent / path).resolve() if path else page.resolve(), anchor) for path, _, anchor in targets]


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(page):
    """The words after `handrail`, wherever a shell block runs it."""
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    return [shlex.split(found, comments=True) for found in re.findall(r"(?:^|; |&& )handrail ([^\n;|>]*)", lines, re.M)]


def module_of(command):
    return import_module(f"handrail.cli.{command}" + "_" * iskeyword(command))


def flags_of(command):
    named = (field.name for field in fields(module_of(command).Options) if "Positional" not in str(field.type))
    return {f"--{name.replace('_', '-')}" for name in (*named, "help")}


@each_page
def test_links_and_paths_lead_somewhere(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []
    assert [path for path in OUR_FILE.findall(text_of(page)) if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    listed = {path for page in ("README.md", "docs/driving.md") for path, _ in links(ROOT / page)}
    assert [page.name for page in PAGES[1:] if page.resolve() not in listed] == []


def test_the_architecture_lists_the_layers_of_the_import_contract():
    contract = tomllib.loads(text_of(ROOT / "pyproject.toml"))["tool"]["importlinter"]["contracts"][0]
    section = text_of(ROOT / "docs/architecture.md").partition("## Layers")[2].partition("\n## ")[0]
    listed = [INLINE.findall(cell) for cell in re.findall(r"^\| (`[^|]+)", section, re.MULTILINE)]
    assert listed == [layer.split(" | ") for layer in reversed(contract["layers"])]


@each_page
def test_commands_parse_and_name_what_exists(page, monkeypatch):
    for words in commands(page):
        parsed = []
        monkeypatch.setattr(module_of(words[0]), "run", lambda options, keep=parsed.append: (keep(options) or {}, 0))
        assert main(words) == 0, words
        for option, group in (("task", "tasks"), ("driver", "drivers")):
            assert getattr(parsed[0], option, None) in (None, *plugins.registered(group), "drone-cruise"), words
    assert all(locate(name).is_file() for name in re.findall(r"zoo:[a-z][a-z-]+", text_of(page)))


@each_page
def test_options_in_the_prose_exist(page):
    """One without a command may also be another program's, if the page shows it in use."""
    anywhere = set(FLAG.findall(" ".join(blocks(page, "sh")))).union(*map(flags_of, COMMANDS))
    for code in INLINE.findall(prose(page)):
        first = code.removeprefix("handrail ").split()[0]
        if first in COMMANDS or first.startswith("--"):
            assert set(FLAG.findall(code)) <= (flags_of(first) if first in COMMANDS else anywhere), code


def test_the_manual_names_every_option():
    named = set(FLAG.findall("".join(map(text_of, PAGES))))
    assert {command: missing for command in COMMANDS if (missing := flags_of(command) - named)} == {}


@each_page
def test_python_snippets_import_what_exists(page):
    imports = (node for code in blocks(page, "python") for node in ast.parse(code).body)
    for node in imports:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("handrail."):
            assert all(hasattr(import_module(node.module), alias.name) for alias in node.names), ast.unparse(node)


def read_driver_sections(path):
    data = yaml.safe_load(path.read_text("utf-8"))
    for driver in data.get("drivers", ()):
        settings_of(driver, robot_from_data(robot_as_data(load_robot(ROBOT_OF_DRIVER[driver])) | data))


def read_any_column_map(path):
    drone = replace(load_robot("crazyflie"), control="motor_speeds")
    read_column_map(path, load_robot("panda") if "joint_rates" in path.read_text("utf-8") else drone)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("robot-file", load_robot),
        ("training", lambda path: read_train_settings(path, TrainSettings())),
        ("rewards", lambda path: decode_reward(path.read_bytes(), path)),
        ("recordings", read_any_column_map),
        ("drivers", read_driver_sections),
        ("vehicle-drivers", read_driver_sections),
        ("joint-drivers", read_driver_sections),
    ],
)
def test_yaml_snippets_load(name, read, tmp_path):
    snippets = blocks(ROOT / f"docs/{name}.md", "yaml")
    assert snippets
    for snippet in snippets:
        (tmp_path / "snippet.yaml").write_text(snippet, "utf-8")
        read(tmp_path / "snippet.yaml")


def test_the_rules_snippet_loads():
    (snippet,) = blocks(ROOT / "docs/rules.md", "text")
    assert len(parse_spec(snippet).rules) == 3

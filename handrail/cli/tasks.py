"""`handrail tasks`"""

from dataclasses import dataclass
from importlib.metadata import EntryPoint

from handrail import zoo
from handrail.cli.common import CommonOptions, Result, print_table
from handrail.formats import plugins


@dataclass(frozen=True)
class Options(CommonOptions):
    """List the tasks, zoo policies and built-in robots."""


def run(options: Options) -> Result:
    tasks, trained, robots = plugins.registered("tasks"), zoo.policies(), list(plugins.registered("robots"))
    rows = [
        {
            "name": name,
            "summary": _summary(entry),
            "zoo": zoo.PREFIX + name if zoo.PREFIX + name in trained else None,
        }
        for name, entry in tasks.items()
    ]
    print_table(
        ("Task", "What it is", "Trained policy"), ((row["name"], row["summary"], row["zoo"] or "") for row in rows)
    )
    print(f"Built-in robots: {', '.join(robots)}")
    return Result({"tasks": rows, "zoo": list(trained), "robots": robots})


def _summary(entry: EntryPoint) -> str:
    try:
        return str(plugins.constant(entry, "summary"))
    except Exception as error:  # One broken package must not hide the other tasks.
        return f"Broken: {entry.value} gives {type(error).__name__}: {error}"

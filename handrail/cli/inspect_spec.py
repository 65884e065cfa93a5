"""`handrail inspect` of a spec file. Its signals' names are checked later, by the command that knows the robot."""

from pathlib import Path

from handrail.cli.common import Result, print_table
from handrail.formats.spec.reader import FORMAT, read_spec
from handrail.safety.rules.clauses import conjuncts, is_invariant


def inspect_spec(path: Path) -> Result:
    rules = []
    for rule in read_spec(path).rules:
        kinds = [is_invariant(formula) for formula in conjuncts(rule.formula)]
        enforced = "yes" if all(kinds) else "in part" if any(kinds) else "no"
        rules.append({"name": rule.name, "formula": rule.text, "enforced": enforced})
    print_table(("Rule", "Formula", "Enforced on a robot"), (tuple(rule.values()) for rule in rules))
    return Result({"type": "spec", "format": FORMAT, "rules": rules})

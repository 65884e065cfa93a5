"""How `handrail eval --against` shows a comparison."""

from typing import Any

from handrail.cli.common import print_table

MOST_PRINTED = 10


def show_comparison(new: dict[str, Any], old: dict[str, Any], comparison: dict[str, Any]) -> None:
    rows = []
    for name, difference in comparison["differences"].items():
        style = ".2%" if name.endswith("_rate") else ".4g"
        values = (format((summary | summary["metrics"])[name], style) for summary in (old, new))
        interval = " to ".join(format(bound, f"+{style}") for bound in comparison["intervals"][name])
        rows.append((name, *values, format(difference, f"+{style}"), interval))
    print(f"{new['policy']} (new) against {old['policy']} (old), on the same episodes")
    print_table(("", "Old", "New", "Difference", "95% interval"), rows)

    print(f"{comparison['better_episodes']:,} episodes got better, and {comparison['worse_episodes']:,} worse.")
    for each in comparison["worse"][:MOST_PRINTED]:
        print(f"  {each['episode']}: now a {each['now']}")
    if comparison["worse_episodes"] > MOST_PRINTED:
        print("  --json lists more.")
    found = [f"{name} (p = {comparison['p_values'][name]:.2g})" for name in comparison["regressions"]]
    print(f"REGRESSION in {' and '.join(found)}." if found else "No significant regression in success or violations.")

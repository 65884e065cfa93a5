"""A spec as a cost in training, as a score in evaluation, and as a monitor in the guard's loop."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import helpers
import numpy as np
import pytest
import torch
from safety.reference_rules import PERIOD, formula
from test_capture import HOST_TRAFFIC, Tape
from test_loops import ALOFT, HOVER, Clock, flying
from test_replay import record

from handrail.evaluation.driving import evaluator
from handrail.evaluation.episodes import run_episodes
from handrail.evaluation.evaluator import Request
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.formats.spec.reader import parse_spec, read_spec
from handrail.policies.objective import Objective
from handrail.real import events
from handrail.robots.robot_file import load_robot
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase
from handrail.safety.rules.clauses import clauses_of
from handrail.safety.rules.vocabulary import Vocabulary
from handrail.tasks.rules import SpecCost
from handrail.tasks.task import find_task

EXAMPLE = Path(__file__).parents[1] / "examples" / "hover.rules"
LENGTH = 12


def charges(text, positions, ends, failures=(), captured=False):
    """The costs (steps, worlds) and robustness (steps, worlds) for `positions`. A world restarts after each end."""
    count = positions.shape[1]
    task = find_task("drone-hover")(helpers.robot(), count, torch.Generator())
    task.seconds = LENGTH * PERIOD
    cost, steps, costs, robustness = SpecCost(parse_spec(text), task), torch.zeros(count, dtype=torch.int64), [], []
    for now, (position, over) in enumerate(zip(torch.tensor(positions).float(), torch.tensor(ends), strict=True)):
        steps, failed = steps + 1, torch.full((count,), now in failures)
        costs.append(cost.charge({"position": position}, steps, failed, over, torch.tensor(True), captured))
        robustness.append(cost.robustness()["1"].clone())
        steps = steps * ~over
    return torch.stack(costs).numpy(), torch.stack(robustness).numpy()


def by_rtamt(text, trace):
    """It counts time in samples."""
    import rtamt

    text = re.sub(r"position\[(\d)\]", r"p\1", text)
    text = re.sub(r"\[(.+?), (.+?)\]", lambda m: f"[{round(float(m[1]) / PERIOD)},{round(float(m[2]) / PERIOD)}]", text)
    spec = rtamt.StlDiscreteTimeOfflineSpecification()
    for axis in range(3):
        spec.declare_var(f"p{axis}", "float")
    spec.spec = text
    spec.parse()
    return spec.evaluate({"time": list(range(len(trace))), **{f"p{i}": trace[:, i].tolist() for i in range(3)}})[0][1]


@pytest.mark.filterwarnings("ignore:typing.io is deprecated")
@pytest.mark.parametrize(("seed", "formulas"), [(0, 40), helpers.long(1, 1000)])
def test_robustness_agrees_with_rtamt_in_numpy_and_in_torch(seed, formulas):
    rng = np.random.default_rng(seed)
    for _ in range(formulas):
        text, trace = formula(rng, 3)[0], rng.uniform(-1, 1, (30, 3)).astype(np.float32)
        text = text.replace(" inf]", " 0.2]")  # An interval of rtamt's must end.
        expected = by_rtamt(text, trace)
        for positions in (trace, torch.tensor(trace)):
            clauses = clauses_of(parse_spec(text), helpers.robot(), (), False, positions)
            found = min(each.robustness(each.margins({"position": positions}).T[None]).item() for each in clauses)
            assert found == pytest.approx(expected, abs=1e-6), text


@pytest.mark.parametrize(("captured", "formulas"), [(False, 30), (True, 15), helpers.long(True, 300)])
def test_an_episode_costs_nothing_exactly_if_the_spec_holds_whenever_each_world_restarts(captured, formulas):
    rng, verdicts = np.random.default_rng(2), []
    lengths = [[12, 12], [1, 11, 12], [7, 2, 9, 6]]
    ends = np.array([np.isin(np.arange(1, 25), np.cumsum(each)) for each in lengths]).T
    for _ in range(formulas):
        (text, value), positions = formula(rng, 3), rng.uniform(-1, 1, (24, 3, 3))
        costs, robustness = charges(text, positions, ends, captured=captured)
        assert costs.min() >= 0
        for world, each in enumerate(lengths):
            for length, end in zip(each, np.cumsum(each), strict=True):
                expected = value(positions[end - length : end, world], 0)
                assert robustness[end - 1, world] == pytest.approx(expected, abs=1e-6), text
                assert (costs[end - length : end, world].sum() == 0) == (expected > 0), text
                verdicts.append(expected > 0)
    assert 0.3 < np.mean(verdicts) < 0.7


@pytest.mark.parametrize(
    ("text", "failures", "expected"),
    [
        ("always(height < 2)", (), {2: 0.015, 3: 0.0175}),
        ("always(height > 4 implies eventually[0, 0.02](height < 0))", (), {5: 0.015}),
        ("eventually[0, 0.04](height > 6)", (), {4: 1.5}),
        ("eventually(height > 8)", (), {11: 1.75}),
        ("always(height < 2)", (1,), {1: 1.0}),
    ],
)
def test_a_verdict_is_charged_once_and_as_soon_as_it_is_known(text, failures, expected):
    positions = np.ones((LENGTH, 1, 3))
    positions[2:4, 0, 2] = 3, 5
    costs = charges(text, positions, np.arange(1, LENGTH + 1)[:, None] == LENGTH, failures)[0][:, 0]
    assert {step: cost for step, cost in enumerate(costs) if cost} == pytest.approx(expected)


def test_training_is_charged_without_host_reads_and_not_for_a_deadline_that_staggering_cut_off():
    env = helpers.env(count=2)
    env.task.seconds, env.captured = 0.03, True
    env.last_step.copy_(torch.tensor([3, 2]))
    spec = parse_spec("eventually(height > 99)\nalways(tilt > 9 implies eventually[0, 0.01](speed < 9))")
    objective, costs = Objective(constrained=True, spec_cost=SpecCost(spec, env.task)), []
    addresses = [buffer.data_ptr() for buffer in objective.buffers()]
    for _ in range(4):
        step = env.step(env.sent)
        with Tape() as tape:
            costs.append(objective(env, step).cost)
        assert tape.names.isdisjoint(HOST_TRAFFIC)
    assert (torch.stack(costs) > 0).T.tolist() == [[False, False, True, False], [False] * 4]
    assert addresses == [buffer.data_ptr() for buffer in objective.buffers()]


@pytest.mark.parametrize("task", ["drone-avoid", "car-race", helpers.long("car-drive"), "arm-reach", "quadruped-walk"])
def test_every_name_that_a_simulation_offers_has_a_value_in_its_world(task):
    env = helpers.env(load_robot(find_task(task).default_robot), task=task)
    truth, vocabulary = env.step(env.sent).truth, Vocabulary(env.task.robot, env.task.goals, real=False)
    assert {"speed", "height", "clearance", "position"} <= vocabulary.sizes.keys()
    for name, size in vocabulary.sizes.items():
        value = vocabulary.read(name, dict(truth))
        assert value.shape == (1, size) and value.isfinite().all(), name
    assert torch.allclose(vocabulary.read("position", dict(truth)), truth["position"], atol=5e-3)


def test_evaluation_scores_each_rule_and_its_cost_is_the_specs():
    text = "arrives: eventually[0, 4](goal_distance < 0.3)\nlevel: always(tilt < 0.45)"
    subject = replace(Subject.find("zoo:drone-hover"), spec=parse_spec(text))
    episodes = run_episodes(subject, 8, 0, guard=False)
    found = {name: metric.values for name, metric in episodes.metrics.items()}
    uprights = np.array([1 - 2 * (each.truth["orientation"][:, :2] ** 2).sum(-1) for each in episodes.flights])
    assert found["rule_level_robustness"] == pytest.approx(0.45 - np.arccos(uprights.min(1)), abs=1e-4)
    assert found["rule_arrives_rate"].all() and 0 < found["spec_rate"].mean() < 1
    assert (found["cost"] == 0).tolist() == found["spec_rate"].tolist() == (found["spec_robustness"] > 0).tolist()
    with pytest.raises(UserError, match="it begins at 60 s, and an episode of"):
        run_episodes(replace(subject, spec=parse_spec("always[60, 70](tilt < 1)")), 1, 0)


def test_the_driving_evaluator_scores_a_spec_and_keeps_an_unusable_scene_in_the_denominator(tmp_path):
    scene = (
        "format: 1\nfamily: braking_lead\nroad: {speed_limit: 28, radius: 0}\nparameters: {headway: 1.5, braking: 4}"
    )
    (tmp_path / "good.yaml").write_text(scene, "utf-8")
    (tmp_path / "bad.yaml").write_text(scene + "\nnonsense: 1\n", "utf-8")
    subject = replace(Subject.find("base", "car-drive"), scenarios=(tmp_path,))

    def summary(text, **request):
        ruled = replace(subject, spec=text and parse_spec(text))
        return evaluator.evaluate(ruled, Request(guard=False, **request), lambda share: None).summary

    found = summary("legal: always(speed < speed_limit + 1)\nmoves: eventually(speed * time_to_collision > 1)")
    assert [(row["spec_rate"], row["cost"]) for row in found["scenarios"]] == [(False, 1), (True, 0)]
    assert (found["metrics"]["rule_legal_rate"], found["metrics"]["cost"]) == (0.5, 0.5)
    assert [name for name in summary(None)["intervals"] if name == "cost" or "spec" in name] == ["cost"]
    with pytest.raises(UserError, match="unknown signal 'sped'"):
        summary("always(sped < 1)")
    with pytest.raises(UserError, match="not with --sim carla"):
        summary("always(speed < 1)", sim="carla")


LOW = "low: always(height < 2.005)\nnever: eventually(height > 9)"
HIGH = ALOFT | {"position": [0, 0, 2.01]}


def test_a_broken_invariant_holds_the_robot_in_that_very_period_until_reset_and_arm():
    clock = flying(spec=LOW)
    assert clock.healthy(120).cause == "none"
    assert clock.healthy(1, state=HIGH)[1:3] == clock.healthy(30)[1:3] == (Rung.HOLD, "rule:low")
    assert clock.loop.latched == ("rule:low",) and "rule never: not enforced" in clock.loop.notes(clock.now)[-1]
    assert clock.request("reset").accepted and clock.healthy().phase is Phase.PAUSED
    assert clock.request("arm").accepted and clock.healthy(80)[1:3] == (Rung.POLICY, "none")


def test_rules_bind_neither_a_person_nor_the_backup():
    clock = flying(spec=LOW)
    assert clock.healthy(1, state=HIGH).cause == "rule:low"
    clock.loop.handle(events.Manual(clock.now, HOVER))
    decision = clock.healthy(state=HIGH)
    assert (decision.phase, clock.loop.latched) == (Phase.MANUAL, ()) and decision.rung < Rung.HOLD
    clock = flying(spec=LOW)
    clock.request("stop")
    clock.healthy()
    assert clock.healthy(state=HIGH).rung is Rung.PARK and clock.loop.latched == ("stop_requested",)


def test_a_new_scene_restarts_the_rules_clock():
    clock = flying(spec="always[0.1, inf](height < 2.005)")
    clock.healthy(20)
    clock.tick(HIGH | {"relocated": [1]})
    assert [clock.answer().cause, clock.healthy(9, state=HIGH).cause] == ["none", "none"]
    assert clock.healthy(1, state=HIGH).cause == "rule:1"


def test_a_shadow_run_names_a_rule_for_as_long_as_it_is_broken():
    clock = Clock(shadow=True, spec=LOW)
    clock.healthy()
    assert [clock.healthy(1, state=state).cause for state in (HIGH, HIGH, ALOFT)] == ["rule:low", "rule:low", "none"]


def test_a_log_holds_its_spec_and_replays_only_with_it(handrail, tmp_path):
    clock, pairs = flying(spec=LOW), []
    setup = clock.loop._setup
    loop = type(clock.loop)(setup)
    introduction = clock.loop._preflight.policy
    clock.loop = SimpleNamespace(handle=lambda event: pairs.append((event, loop.handle(event))) or pairs[-1][1])
    clock.loop.handle(introduction)
    clock.loop.handle(events.Control(0, True))
    clock.healthy(5)
    clock.healthy(5, state=HIGH)
    found = handrail.json("replay", record(tmp_path / "with.mcap", setup, pairs, None))
    assert (found["verdict"], found["spec"]) == ("agrees", LOW)
    assert "rule low of the spec was broken" in found["headline"]
    assert "always(height &lt; 2.005)" in Path(found["report"]).read_text("utf-8")
    without = record(tmp_path / "without.mcap", setup._replace(spec=""), pairs, None)
    assert handrail.json("replay", without, status=1)["verdict"] == "differs"


def test_launch_refuses_a_rule_that_the_robot_cannot_measure_before_any_node_starts(handrail):
    Path("my.rules").write_text("# Mine.\nalways(time_to_collision > 1)", "utf-8")
    message = handrail.refusal("launch", "zoo:car-drive", "--driver", "sim", "--spec", "my.rules")
    assert "my.rules: line 2, column 8: the real sedan cannot measure time_to_collision: only a simulator" in message


def test_the_example_fits_its_task_on_a_real_robot():
    goals = find_task("drone-hover").goals
    clauses = clauses_of(read_spec(EXAMPLE), helpers.robot(), goals, real=True)
    assert [clause.invariant for clause in clauses] == [True, True, True, False]

"""The margins file, and how preflight holds a robot to it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import helpers
import numpy as np
import pytest

from handrail import zoo
from handrail.formats.errors import UserError
from handrail.formats.margins import beside, read_margins
from handrail.real import events
from handrail.real.events import SECOND, Setup
from handrail.real.guard_loop import GuardLoop
from handrail.real.margin_checks import MarginChecks
from handrail.real.policy_file import PolicyFile
from handrail.robots.quadrotor.robot import GOAL

POLICY, SAMPLE = PolicyFile("zoo:drone-hover"), Path(__file__).parents[1] / "stored/margins-1/policy.margins.json"
PERIOD, MS = 10_000_000, 1_000_000


def margins(**changes):
    """The stored sample with only these margins, each as (passes, fails, harms)."""
    stored = read_margins(SAMPLE)
    kept = [replace(stored.named(name), passes=a, fails=b, harms=c) for name, (a, b, c) in changes.items()]
    return replace(stored, policy_sha256=POLICY.sha256, margins=tuple(kept))


def standing(text, lag=0, noisier=1.0, signal="position", robot=None, sha256=POLICY.sha256):
    """A second at rest. Returns why it may not arm, and the notes."""
    robot, rng = robot or helpers.robot(), np.random.default_rng(0)
    loop = GuardLoop(Setup(robot, GOAL[:1]))
    loop.handle(events.PolicyInfo(0, 0, "hover", sha256, POLICY.metadata.to_json(), text))
    loop.handle(events.Control(0, True))
    for step in range(1, 101):
        now, state = step * PERIOD, {name: rng.normal(0, size, 3) for name, size in vars(robot.noise).items()}
        state[signal] *= noisier
        state["orientation"] = (-1) ** step * np.array([*state["orientation"] / 2, 1])
        loop.handle(events.Measured(now, state, "/state", SECOND + now - lag * MS, SECOND + now))
        number = loop.handle(events.Tick(now)).observation.number
        loop.handle(events.Answer(now + MS, number, np.array([9.81, 0, 0, 0])))
    reply = loop.handle(events.Request(now + MS, "arm")).reply
    return "" if reply.accepted else reply.message, "\n".join(loop.notes(now))


def test_every_value_of_the_stored_file_is_read_and_later_keys_are_passed_over(tmp_path):
    stored = json.loads(SAMPLE.read_bytes())
    read = json.loads(read_margins(SAMPLE).to_json())
    assert all(read[key] == value for key, value in stored.items() if key not in ("format", "margins"))
    assert all(new.items() >= old.items() for new, old in zip(read["margins"], stored["margins"], strict=True))
    stored["later"] = stored["margins"][0]["later"] = 1
    (tmp_path / "a.json").write_text(json.dumps(stored))
    assert read_margins(tmp_path / "a.json") == read_margins(SAMPLE)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "cut off"),
        (lambda text: "[" * 10**5, "not a margins file"),
        (lambda text: text.replace('"format": 1', '"format": 2', 1), "format"),
        (lambda text: text.replace('"passes": ', '"passes": NaN, "x": ', 1), "passes"),
        (lambda text: text.replace('"high"', '"up"', 1), "harsher"),
        (lambda text: text.replace('"position": ', '"position": [], "x": ', 1), "noise"),
    ],
)
def test_a_spoilt_file_stops_a_launch_with_one_message(spoil, message, handrail, tmp_path):
    policy = shutil.copy(zoo.locate(POLICY.source), tmp_path / "policy.onnx")
    beside(policy).write_text(spoil(SAMPLE.read_text("utf-8")))
    refusal = handrail.refusal("launch", policy, "--driver", "sim")
    assert message in refusal and "policy.margins.json" in refusal


def test_margins_that_are_asked_for_must_be_this_policys():
    with pytest.raises(UserError, match="another policy"):
        PolicyFile("zoo:drone-track").margins(str(SAMPLE))


@pytest.mark.parametrize(("lag", "refused"), [(18, False), (20, True)])
def test_the_latency_must_be_within_the_delay_margin_even_if_the_robot_file_allows_more(lag, refused):
    refusal, notes = standing(margins(delay=(0.02, 0.026, None)).to_json(), lag)
    assert ("margins: 21 ms from measurement to command" in refusal) == refused
    assert bool(refusal) == refused
    assert "`randomisation.delay` goes to 30 ms, and the policy passed only as far as 20 ms" in notes


@pytest.mark.parametrize("signal", ["position", "orientation", "angular_velocity"])
@pytest.mark.parametrize(("noisier", "refused"), [(2, False), (3, True)])
def test_noise_at_rest_must_be_within_its_margin(signal, noisier, refused):
    refusal, _ = standing(margins(noise=(2, 4, None)).to_json(), noisier=noisier, signal=signal)
    assert (f"the noise on {signal} is" in refusal, bool(refusal)) == (refused, refused)


@pytest.mark.parametrize(
    ("changes", "found", "refusal"),
    [
        ({"mass": [1, 1.2]}, {"mass": (1.1, 1.15, 1.2)}, "`randomisation.mass` goes to 1.2×, and a limit was broken"),
        ({"mass": [1, 1.19]}, {"mass": (1.1, 1.15, 1.2)}, ""),
        ({"thrust": [0.85, 1]}, {"strength": (0.95, 0.9, 0.86)}, "`randomisation.thrust` goes to 0.85×"),
        ({"thrust": [0.87, 1]}, {"strength": (0.95, 0.9, 0.86)}, ""),
    ],
)
def test_a_robot_file_whose_range_reaches_a_harmful_level_does_not_arm(changes, found, refusal):
    message, notes = standing(margins(**found).to_json(), robot=helpers.robot(randomisation=changes))
    assert refusal in message and bool(message) == bool(refusal)
    assert ("passed only as far as" in notes) != bool(refusal)


def test_margins_that_do_not_apply_are_noted_and_stop_nothing():
    strict = margins(delay=(None, 0, 0))
    assert "margins:" in standing(strict.to_json())[0] and "cannot be read" in standing("{")[0]
    for (refusal, notes), note in (
        (standing(""), "no margins"),
        (standing(strict.to_json(), sha256="0"), "another policy's"),
        (standing(replace(strict, stressed_on={"name": "iris"}).to_json()), "for the robot 'iris'"),
        (standing(margins().to_json(), robot=helpers.robot(limits={"speed": 2})), "found with other limits"),
    ):
        assert refusal == "" and note in notes


@pytest.mark.parametrize("name", [name for name, path in zoo.policies().items() if beside(path).exists()])
def test_the_zoos_margins_are_up_to_date_and_let_it_arm(name):
    """`python benchmarks/stress_margins.py` finds them anew."""
    policy = PolicyFile(name)
    checks = MarginChecks(policy.trained_robot(), policy.margins().to_json(), policy.sha256)
    assert checks.watched and checks.of_the_file == []
    assert not [note for note in checks.notes if "again" in note]

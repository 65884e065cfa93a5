"""`handrail replay` on simulated flights: the real guard, a real policy, and a real recorder."""

import json
import re
import shutil
from html.parser import HTMLParser
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from test_logs import STORED, write_by_hand

from handrail.real.events import (
    SECOND,
    Answer,
    Control,
    Decision,
    Goal,
    Measured,
    Output,
    PolicyInfo,
    Reply,
    Request,
    Setup,
    Survey,
    Tick,
)
from handrail.real.guard_loop import GuardLoop
from handrail.real.logs import codec, story, traces
from handrail.real.logs.reader import Record
from handrail.real.logs.recorder import Recorder
from handrail.real.policy_file import PolicyFile
from handrail.real.policy_loop import PolicyLoop
from handrail.robots.robot_file import load_robot
from handrail.safety.causes import explain
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

HOVER, PERIOD = "zoo:drone-hover", SECOND // 100
POLICY_DIES, STOP = 100, 150
"""In periods."""


class Craft:
    """Just enough of a quadrotor to fly and land, so that these tests need only the robot half."""

    def __init__(self):
        self.position, self.velocity, self.rates = np.array([0.5, -0.5, 1.2]), np.zeros(3), np.zeros(3)
        self.orientation, self.rng = np.array([0.0, 0.0, 0.0, 1.0]), np.random.default_rng(0)

    def measure(self):
        names = ("position", "orientation", "linear_velocity", "angular_velocity")
        values = (self.position, self.orientation, self.velocity, self.rates)
        return {name: self.rng.normal(value[None], 0.002) for name, value in zip(names, values, strict=True)}

    def step(self, command, seconds=PERIOD / SECOND):
        self.rates += 0.4 * (command[1:] - self.rates)
        vector, scalar = self.orientation[:3], self.orientation[3]
        turned = (
            self.orientation
            + seconds / 2 * np.r_[scalar * self.rates + np.cross(vector, self.rates), -vector @ self.rates]
        )
        x, y, z, w = self.orientation = turned / np.linalg.norm(turned)
        up = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
        self.velocity += seconds * (command[0] * up - [0, 0, 9.81])
        self.position += seconds * self.velocity
        if self.position[2] <= 0:
            self.position[2], self.velocity[:], self.rates[:] = 0, 0, 0


def fly(periods, shadow=False):
    """The setup and the records of a hover in which the policy dies, and somebody asks to stop."""
    craft, file = Craft(), PolicyFile(HOVER)
    setup = Setup(file.trained_robot(), file.goals, self_arming=not shadow, shadow=shadow)
    guard, policy, pairs = GuardLoop(setup), PolicyLoop(file), []

    def handle(event):
        pairs.append((event, guard.handle(event)))
        return pairs[-1][1]

    start, command = 2**60 + 1, setup.robot.command_range.rest
    handle(PolicyInfo(start, 7, HOVER, file.sha256, file.metadata.to_json()))
    handle(Control(start, True))
    handle(Goal(start, {"goal_position": np.array([[0.0, 0.0, 1.0]])}))
    for step in range(periods):
        now = start + step * PERIOD
        handle(Measured(now, craft.measure()))
        if step == STOP:
            handle(Request(now, "stop"))
        output = handle(Tick(now))
        if step < POLICY_DIES or shadow:
            proposed, memory = policy.answer(output.observation)
            output = handle(Answer(now + PERIOD // 10, output.observation.number, proposed, 7, memory))
        command = output.decision.command[0] if output.decision else command
        craft.step(np.array(command))
    return setup, pairs


def record(path, setup, pairs, policy=HOVER):
    """None in place of a pair is a record that gets dropped."""
    recorder = Recorder(path, setup, driver="sim", policy=policy)
    for pair in pairs:
        recorder.record(*(pair or (None, None)))
    recorder.close(60)
    assert recorder.dropped == sum(pair is None for pair in pairs)
    return path


@pytest.fixture(scope="module")
def flight():
    return fly(550)


@pytest.fixture(scope="module")
def short(flight):
    return flight[0], flight[1][:200]


@pytest.fixture(scope="module")
def short_log(short, tmp_path_factory):
    return record(tmp_path_factory.mktemp("logs") / "short.mcap", *short)


def place_of_answer(pairs, number):
    return next(at for at, (event, _) in enumerate(pairs) if isinstance(event, Answer) and event.number == number)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_a_flight_replays_exactly_and_its_story_is_told(handrail, flight, tmp_path):
    setup, pairs = flight
    found = handrail.json("replay", record(tmp_path / "flight.mcap", setup, pairs))
    decisions = [(event, output.decision) for event, output in pairs if output.decision]
    assert (found["verdict"], found["notes"], found["problems"]) == ("agrees", [], [])
    assert found["guard"] == {"compared": len(decisions), "different": 0, "unchecked": 0, "first": None}
    assert found["policy_steps"] == {"compared": POLICY_DIES, "different": 0, "unchecked": 0, "first": None}

    (fault,) = [incident for incident in found["incidents"] if incident["fault"]]
    assert (fault["cause"], fault["rung"], fault["meaning"]) == ("command_stale", "HOLD", explain("command_stale"))
    assert fault["seconds"] == pytest.approx((POLICY_DIES + 2) / 100)
    assert fault["seconds"] + fault["duration"] == pytest.approx(STOP / 100) and "stop_requested" in fault["then"]
    at = next(at for at, (_, decision) in enumerate(decisions) if decision.cause == "command_stale")
    assert fault["before"]["margins"] == decisions[at - 1][1].margins != fault["decision"]["margins"]
    (state,) = [event for event, _ in pairs if isinstance(event, Measured) and event.now == decisions[at][0].now]
    assert [fault["readings"]["position"]["values"]] == state.signals["position"].tolist()
    assert fault["readings"]["policy's command"]["age"] == pytest.approx(0.029)
    assert [entry["kind"] for entry in found["timeline"] if entry["kind"] in ("fault", "request")] == [
        "fault",
        "request",
    ]
    assert explain("parked") in found["ending"]
    assert sum(cause["seconds"] for cause in found["causes"]) == pytest.approx(len(decisions) / 100)

    page = Page(tmp_path / "flight.html")
    assert found["report"] == str(tmp_path / "flight.html") and "svg" in page.tags
    for words in (found["headline"], found["ending"], "The request to stop was accepted", "position (m)", "margins"):
        assert words in page.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda decision: decision._replace(command=decision.command + np.float32(0.01)), "decision command was ["),
        (lambda decision: decision._replace(rung=Rung.PARK), "decision rung was PARK"),
        (lambda decision: decision._replace(margins={**decision.margins, "tilt": np.nan}), "margins tilt was nan"),
        (lambda decision: None, "decision was absent, and is present"),
    ],
)
def test_a_changed_decision_is_noticed(handrail, short, tmp_path, change, words):
    setup, pairs = short[0], list(short[1])
    at = place_of_answer(pairs, 40)
    pairs[at] = pairs[at][0], Output(decision=change(pairs[at][1].decision))
    found = handrail.json("replay", record(tmp_path / "a.mcap", setup, pairs), status=1)
    guard = found["guard"]
    assert (found["verdict"], guard["different"], guard["first"]["record"]) == ("differs", 1, at)
    assert words in guard["first"]["what"] and guard["first"]["what"] in Page("a.html").text


def test_rounding_is_no_difference(handrail, short, tmp_path):
    def nudged(decision):
        return decision and decision._replace(command=np.nextafter(decision.command, np.float32(99)))

    pairs = [(event, output._replace(decision=nudged(output.decision))) for event, output in short[1]]
    assert handrail.json("replay", record(tmp_path / "a.mcap", short[0], pairs))["verdict"] == "agrees"


def test_another_policy_is_noticed(handrail, short, short_log, tmp_path):
    other = Path(__file__).parent / "stored" / "format-1" / "drone-hover" / "policy.onnx"
    for policy in (other, "zoo:drone-track"):
        found = handrail.json("replay", short_log, "--policy", policy, "--report", "a.html", status=1)
        steps = found["policy_steps"]
        assert (found["verdict"], found["guard"]["different"]) == ("differs", 0)
        assert steps["different"] == steps["compared"] > 50 and "not the policy that was logged" in found["notes"][0]
    found = handrail.json("replay", record(tmp_path / "b.mcap", *short, policy=other), status=1)
    assert "answered in this log, and is not the policy that was run" in found["notes"][0]
    assert "absent.onnx: cannot be read" in handrail.refusal("replay", short_log, "--policy", "absent.onnx")


def test_a_log_without_its_policy_asks_for_it(handrail, short, tmp_path):
    found = handrail.json("replay", record(tmp_path / "a.mcap", *short, policy=None))
    answers = found["policy_steps"]["unchecked"]
    assert found["policy_steps"]["compared"] == 0 < answers and "--policy FILE" in found["notes"][0]
    found = handrail.json("replay", "a.mcap", "--policy", HOVER)
    assert (found["policy_steps"]["compared"], found["notes"]) == (answers, [])


def test_after_a_gap_only_the_policy_can_be_judged(handrail, short, tmp_path):
    setup, pairs = short[0], list(short[1])
    at = place_of_answer(pairs, 30)
    pairs[at - 1] = None
    found = handrail.json("replay", record(tmp_path / "a.mcap", setup, pairs), status=1)
    assert (found["verdict"], found["lost"], found["gaps"]) == ("inconclusive", 1, 1)
    assert (found["policy_steps"]["different"], found["policy_steps"]["unchecked"]) == (0, 1)
    assert "only up to the first gap" in found["notes"][0] and "gap" in [entry["kind"] for entry in found["timeline"]]

    at = place_of_answer(short[1], 50)
    pairs[at] = pairs[at][0]._replace(memory=pairs[at][0].memory + 1), pairs[at][1]
    found = handrail.json("replay", record(tmp_path / "b.mcap", setup, pairs), status=1)
    assert (found["verdict"], found["policy_steps"]["different"]) == ("differs", 1)


def test_a_log_with_no_record_proves_nothing_and_another_release_is_named(handrail, tmp_path):
    found = handrail.json("replay", write_by_hand(tmp_path / "a.mcap", []), status=1)
    assert found["verdict"] == "inconclusive" and "Handrail 9.0 wrote this log" in " ".join(found["notes"])


def test_a_cut_log_is_replayed_as_far_as_it_goes(handrail, short_log, tmp_path):
    data = short_log.read_bytes()
    (tmp_path / "cut.mcap").write_bytes(data[: data.index(b"handrail_end")])
    status, out, _ = handrail.run("replay", "cut.mcap")
    assert status == 0 and "cut off" in out and "The replay agrees" in out and "still has the robot" in out


def test_a_shadow_log_says_what_would_have_been_sent(handrail, tmp_path):
    setup, pairs = fly(40, shadow=True)
    decisions = [output.decision for _, output in pairs if output.decision]
    commands = np.concatenate([decision.command for decision in decisions if decision.phase is Phase.ACTIVE])
    found = handrail.json("replay", record(tmp_path / "a.mcap", setup, pairs))
    figures = [[part[key] for part in found["commands"]] for key in ("least", "mean", "most")]
    np.testing.assert_allclose(figures, [commands.min(0), commands.mean(0), commands.max(0)], atol=1e-5)
    assert "What the guard would have sent" in Page("a.html").text
    assert "It would have sent" in handrail.run("replay", "a.mcap")[1]


def test_only_an_earlier_report_is_replaced(handrail, short_log, tmp_path):
    log = Path(shutil.copy(short_log, tmp_path / "a.mcap"))
    (tmp_path / "a.html").write_text("<!doctype html>\nmy notes")
    for words in ((), ("--report", log), ("--report", tmp_path)):
        assert "is no incident report" in handrail.refusal("replay", log, *words)
    assert (tmp_path / "a.html").read_text().endswith("my notes") and log.read_bytes() == short_log.read_bytes()
    assert "cannot be written" in handrail.refusal("replay", log, "--report", "a.html/b.html")
    for _ in range(2):
        assert handrail.json("replay", log, "--report", "new/b.html")["report"] == "new/b.html"


def test_text_and_numbers_from_a_log_can_harm_neither_page_nor_terminal(handrail, tmp_path):
    text, wild = '</td><script src="x">\x1b[2J[red]\udc80', np.array([[np.nan, -np.inf, 1e308]])
    decision = Decision(
        np.full((1, 4), 3e38, np.float32), Rung.HOLD, text, {text: np.nan, "far": 1e308, "near": -1e308}
    )
    pairs = [
        (Measured(0, {"position": wild, "orientation": np.zeros((2, 0)), text: wild}, text), Output()),
        (PolicyInfo(1, 1, text, text, text), Output()),
        (Survey(10**400, ((text, text),), (text,)), Output()),
        (Request(3, text), Output(reply=Reply(True, text))),
        (Answer(4, 1, wild, 1, wild), Output(decision=decision)),
        (Tick(5), Output(decision=decision._replace(command=np.zeros(0, bool), cause="none"))),
    ]
    lines = [codec.record_as_data(at, *pair) for at, pair in enumerate(pairs)]
    setup = codec.setup_as_data(Setup(load_robot("iris")))
    setup["robot"]["name"] = text
    log = write_by_hand(tmp_path / "<i>.mcap", lines, setup=setup, driver=text, version=text, policy={"source": text})
    for command in ("inspect", "replay"):
        status, out, err = handrail.run(command, log)
        assert (status, err) == (command == "replay", "") and "[red]" in out and "\x1b" not in out
    assert handrail.json("replay", log, status=1)["incidents"][0]["readings"]["position"]["values"][0] == "nan"
    page = Page(tmp_path / "<i>.html")
    assert not {"script", "i"} & page.tags and not {"src", "href"} & page.attributes
    assert page.text.count('</td><script src="x">') > 10
    assert not re.search(r'd="[^"]*(nan|inf)', (tmp_path / "<i>.html").read_text("utf-8"))


def test_the_story_goes_on_when_a_simulated_clock_is_rewound(short):
    told = story.Story(short[0])
    for number, now in enumerate((5 * SECOND, 7 * SECOND, 7 * SECOND - 1000, 8 * SECOND, 0, SECOND)):
        told.take(Record(number, 0, Tick(now), Output(), 0))
    assert (told.seconds, list(told.timeline)) == (4, [(3, "clock", "The guard's clock went back by 8.000 s.")])


def test_a_long_log_leaves_a_bounded_story_with_both_ends_and_every_spike(short):
    setup, numbers = short[0], count()
    told, drawn = story.Story(setup), traces.Traces(setup)
    for step in range(6000):
        rung, cause = (Rung.HOLD, "command_stale") if step % 2 else (Rung.POLICY, "none")
        rung, cause = (Rung.BLIND, "position_lost") if step == 2001 else (rung, cause)
        decision = Decision(np.zeros((1, 4)), rung, cause, {"fence": -5.0 if step == 4321 else 1.0})
        item = Record(next(numbers), 0, Tick(step * PERIOD), Output(decision=decision), 0)
        told.take(item)
        drawn.take(told.seconds, item, told.worst)
    faults, curve = list(told.faults), drawn.whole.charts["margins"]["fence"]
    assert (told.faults.count, len(faults), faults[0].seconds, faults[-1].seconds) == (3000, 30, 0.01, 59.99)
    assert len(list(told.timeline)) == 400 and told.spells["HOLD", "command_stale"] == 2999
    assert [incident.seconds for incident in told.incidents[14:17]] == [0.29, 20.01, 59.71]
    assert len(curve.spans) <= traces.MOST_SPANS and curve.spans[int(43.21 / curve.width)] == (-5.0, 1.0)
    assert (drawn.close_up.start, drawn.close_up.end) == pytest.approx((18.01, 23.01), abs=0.011)


def test_the_stored_log_is_explained(handrail):
    """The guard's tuning may change from release to release, so only the policy must still agree."""
    _, out, _ = handrail.run("replay", STORED, "--report", "a.html", "--json")
    found = json.loads(out)
    assert found["policy_steps"] == {"compared": 20, "different": 0, "unchecked": 0, "first": None}
    assert (found["guard"]["unchecked"], found["problems"]) == (0, [])
    assert "command_stale" in found["headline"] and explain("killed") in found["ending"]

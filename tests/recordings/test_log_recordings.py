"""Our own logs as recordings: what the guard had at each tick, and what it sent."""

import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from recorded import ARM, DOG, DRONE

from handrail.formats.errors import UserError
from handrail.real.events import SECOND, Answer, Control, Decision, Measured, Observation, Output, Setup, Tick
from handrail.real.logs import codec, pipe
from handrail.real.logs.reader import Log
from handrail.real.logs.views import Legend
from handrail.real.logs.writer import Writer
from handrail.real.recordings.loading import read_recording
from handrail.safety.ladder import Rung
from handrail.safety.phases import Order

LOST = None


def periods(robot=DRONE, count=20):
    """For each period its records, by name. In period k, the nth number of everything is k + n / 100."""
    found = []
    for step in range(count):
        now = 50 * SECOND + step * round(robot.period * SECOND)
        signals = {signal.name: step + np.arange(signal.size)[None] / 100 for signal in robot.signals}
        command = step + np.arange(len(robot.command_range.rest))[None] / 100
        found.append(
            {
                "measured": (Measured(now, signals, "state", now), Output()),
                "tick": (Tick(now + 10), Output(Observation(step, False, {}))),
                "answer": (Answer(now + 20, step, -command), Output(decision=Decision(command, Rung.HOLD, "", {}))),
            }
        )
    return found


@pytest.fixture
def logged(tmp_path):
    def logged(steps, robot=DRONE, **setup):
        opening = pipe.Opening(
            {"driver": "", "setup": codec.setup_as_data(Setup(robot, **setup))}, Legend((), robot.commands, ""), None
        )
        records = [record for step in steps for record in step.values()]
        with (tmp_path / "log").open("wb") as file, tempfile.TemporaryFile() as scratch:
            writer = Writer(file.fileno(), scratch.fileno(), opening, 0, lambda *progress: None)
            for index, record in enumerate(records):
                if record is not LOST:
                    writer.take(index, index, pickle.dumps(record))
            writer.take(len(records), len(records), b"")
            writer.finish()
        return tmp_path / "log"

    return logged


def rows(recording, name="position"):
    """For each stretch, the periods in which its signals were measured and those in which its commands were made."""
    return [
        (s.signals[name][:, 0].astype(int).tolist(), s.commands[:, 0].astype(int).tolist()) for s in recording.stretches
    ]


def both(*ranges):
    return [(list(range(*ends)),) * 2 for ends in ranges]


def test_each_row_has_the_values_as_they_were_logged(logged):
    shares = []
    recording = read_recording(logged(periods()), advance=shares.append)
    assert (rows(recording), recording.problems, recording.robot) == (both((0, 20)), [], DRONE)
    assert recording.stretches[0].signals["orientation"][3] == pytest.approx([3, 3.01, 3.02, 3.03])
    assert (recording.seconds, shares[-1]) == (pytest.approx(0.19, abs=1e-6), 1)


def test_a_row_has_only_what_the_guard_had_taken_by_its_tick(logged):
    steps = periods(count=5)
    steps[1]["late"] = steps[1].pop("measured")
    steps[3]["measured"] = steps[3]["measured"][0]._replace(stamp=steps[2]["measured"][0].stamp), Output()
    assert rows(read_recording(logged(steps))) == [([0, 0, 2, 2, 4], [0, 1, 2, 3, 4])]


def test_a_late_decision_counts_for_the_period_in_which_it_is_sent(logged):
    steps = periods(count=5)
    for step in (1, 2):
        tick, output = steps[step + 1]["tick"]
        steps[step + 1]["tick"] = tick, output._replace(decision=steps[step].pop("answer")[1].decision)
    assert rows(read_recording(logged(steps))) == [([0, 1, 2, 3, 4], [0, 0, 1, 3, 4])]


def test_only_periods_in_which_the_robot_obeyed_are_kept(logged):
    steps = periods()
    for step, order in ((0, Order.ENGAGE), (5, None), (19, Order.POWER_OFF)):
        answer, output = steps[step]["answer"]
        steps[step]["answer"] = answer, Output(decision=output.decision._replace(order=order))
    for step, granted in ((10, False), (12, True)):
        steps[step]["control"] = Control(steps[step]["answer"][0].now, granted), Output()
    recording = read_recording(logged(steps))
    assert rows(recording) == both((1, 5), (6, 10), (13, 19))
    assert [stretch.start for stretch in recording.stretches] == pytest.approx([0.01, 0.06, 0.13], abs=1e-6)


def test_it_is_split_wherever_a_row_is_no_outcome_of_the_one_before(logged):
    steps = periods(count=30)
    steps[4]["answer"] = LOST
    steps[8] = {}
    steps[12]["measured"][0].signals["relocated"] = np.ones(1)
    steps[15]["measured"][0].signals["position"][:] = np.nan
    for step in range(19, 26):
        del steps[step]["measured"]
    recording = read_recording(logged([*steps, *periods(count=3)]))
    stale = ([16, 17, 18, 18, 18, 18, 18], list(range(16, 23)))
    assert rows(recording) == [*both((0, 4), (5, 8), (9, 12), (12, 15)), stale, *both((26, 30), (1, 3))]
    assert [problem.partition(":")[0].partition(",")[0] for problem in recording.problems] == [
        "1 records are missing",
        "Skipped periods",
        "New scenes of the simulator",
        "Periods with a measurement that is lost or not finite",
    ]


def test_an_extra_signal_is_kept_only_if_it_costs_few_periods(logged):
    steps = periods()
    for step in range(2, 20, 4):
        steps[step]["measured"][0].signals.update(acceleration=np.full(3, step), battery=np.ones(1))
    steps[15]["measured"][0].signals["voltage"] = np.ones(1)
    recording = read_recording(logged(steps))
    assert rows(recording, "acceleration") == [([2 + step // 4 * 4 for step in range(18)], list(range(2, 20)))]
    assert recording.stretches[0].signals.keys() == {"acceleration", *(signal.name for signal in DRONE.signals)}
    assert recording.problems[:2] == [
        "voltage is left out: it is sound in only 25% of the periods.",
        "New in only some periods, and held between them: acceleration in 28%.",
    ]


def test_another_robots_joints_are_matched_by_name(logged):
    joints = list(DOG.joints)
    joints[:3] = joints[1], joints[2], joints[0]
    other = replace(DOG, name="mine", joints=tuple(joints))
    recording = read_recording(logged(periods(DOG, 2), DOG), other)
    order, (stretch,) = np.array([1, 2, 0, *range(3, 12)]), recording.stretches
    assert recording.robot is other
    assert 100 * stretch.signals["joint_velocities"][0] == pytest.approx(order)
    assert 100 * stretch.commands[0] == pytest.approx(np.concatenate([order, order + 12, order + 24]))
    assert 100 * stretch.signals["orientation"][0] == pytest.approx(range(4))


@pytest.mark.parametrize(
    ("robot", "words"),
    [
        (ARM, "its kind: arm; the log's: quadrotor"),
        (replace(DRONE, control="motor_speeds"), "its control: motor_speeds"),
        (replace(DRONE, period=0.005), "its period: 0.005 s"),
    ],
)
def test_a_robot_that_does_not_fit_is_refused(logged, robot, words):
    with pytest.raises(UserError, match=f"log: .*{words}"):
        read_recording(logged(periods(count=2)), robot)


def test_a_log_in_which_nothing_was_sent_is_refused(logged):
    with pytest.raises(UserError, match="--shadow run does not hold the commands"):
        read_recording(logged(periods(count=2), shadow=True))
    with pytest.raises(UserError, match="sent the robot no command"):
        read_recording(logged([{"tick": step["tick"]} for step in periods(count=2)]))


def test_the_stored_flights_commands_are_those_that_the_guard_echoed_to_the_policy():
    path = Path(__file__).parents[1] / "stored" / "log-1" / "flight.mcap"
    seen = [record.output.observation.signals for record in Log(path).records() if record.output.observation]
    stretch = read_recording(path).stretches[0]
    assert stretch.steps == 10
    for step in range(stretch.steps):
        assert (stretch.signals["position"][step] == seen[step]["position"][0]).all()
        assert stretch.commands[step, 0] == seen[step + 1]["last_thrust"].item()

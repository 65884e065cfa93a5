"""The guard node: a process of its own, on its own timer, and the only publisher to the robot."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray

from handrail.formats.errors import UserError
from handrail.formats.signals import Signals, split
from handrail.formats.spec.reader import read_spec
from handrail.real import events
from handrail.real.adapt.ending import ending_of
from handrail.real.drivers.choice import choose_driver
from handrail.real.events import Decision, Event, Output, Setup
from handrail.real.guard_loop import GuardLoop
from handrail.real.log_names import unused_log
from handrail.real.logs.recorder import Recorder
from handrail.real.pace import Pacer
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.display import Display
from handrail.ros_nodes.inputs import Inputs
from handrail.ros_nodes.link import RosLink
from handrail.ros_nodes.messages import NEWEST, RECENT, pack
from handrail.ros_nodes.parameters import parse_goals
from handrail.ros_nodes.raw import RawPacker
from handrail.ros_nodes.shell import Shell, run
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED, Order, Phase

SURVEY_PERIOD = 0.1
MOST_UNRECORDED = 32
LINGER_SECONDS = 6.0
"""How long a driver may take to see its last order through."""


class GuardNode(Shell):
    name, priority = "guard", 20

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        name = self.parameter("driver", "sim")
        driver_type, settings, robot = choose_driver(name, load_robot(self.parameter("robot", "")))
        goals, arm, shadow = (
            parse_goals(self.parameter("goals", "")),
            self.parameter("arm", False),
            self.parameter("shadow", False),
        )
        if arm and not driver_type.simulated:
            raise UserError(f"arm: only a simulation arms by itself. Call the `arm` service for the {name} driver")
        spec = read_spec(Path(path)).text if (path := self.parameter("spec", "")) else ""
        self._setup = setup = Setup(robot, goals, arm, shadow, driver_type.failsafe, spec)
        self._loop, self._pacer = GuardLoop(setup), Pacer(robot.period)
        self._follows_sim_time = self.sim_time and driver_type.simulated

        self._link = RosLink(node, self._on_report, mute=shadow)
        self._driver, self._display = driver_type(self._link, robot, settings), Display(node, robot)
        self._to_policy = node.create_publisher(Float64MultiArray, messages.OBSERVATION, NEWEST)
        self._to_shadow = node.create_publisher(Float64MultiArray, messages.SHADOW_COMMAND, RECENT) if shadow else None
        Inputs(node, setup, self._now, self._handle)

        self._decision = Decision(np.array([robot.off_command]), Rung.CUT, "disarmed", {}, Phase.DISARMED, None)
        self._survey, self._granted = events.Survey(0), False
        self._surveyed_at, self._leave_at = 0.0, math.inf
        self._stopped_in: Phase | None = None
        self._observed: Signals = {}
        self._unrecorded: list[tuple[Event, Output]] = []
        self._pack_observation = RawPacker()
        self._findings = {"preflight": "", "notes": ""}
        self._log = unused_log(Path(log) if (log := self.parameter("log", "")) else None, name)
        self._recorder = Recorder(self._log, setup, driver=name, policy=self.parameter("policy", "") or None)
        self._timer = self.every(robot.period, self._on_timer, self._follows_sim_time)
        self.every(SURVEY_PERIOD, self._on_slow_timer)
        self._take_survey()

    def wind_down(self) -> bool:
        if self._stopped_in is not self._decision.phase:  # Again in each phase, in case somebody arms meanwhile.
            self._stopped_in = self._decision.phase
            self._handle(events.Request(self._now(), "stop"))
        if not self._loop.at_ease:
            return False
        self._leave_at = min(self._leave_at, time.monotonic() + LINGER_SECONDS)
        return self._driver.finished or time.monotonic() > self._leave_at

    def close(self) -> None:
        if self._decision.order in (Order.ENGAGE, Order.SEND):  # A second signal, or an error, has cut the run short.
            self._link.shield(self._driver.hand_back)()
        self._record()
        self._show()
        self._recorder.close()

    def _now(self) -> int:
        return self.node.get_clock().now().nanoseconds if self._follows_sim_time else time.monotonic_ns()

    def _on_report(self, topic: str, signals: Signals, stamp: int | None) -> None:
        now = self._now()
        self._handle(events.Measured(now, signals, topic, stamp, time.time_ns()))
        if self._setup.robot.signals[0].name in signals and self._pacer.tick(now, fresh_state=True):
            self._tick()

    def _on_timer(self) -> None:
        if self._pacer.tick(self._now(), fresh_state=False):
            self._tick()
        else:
            self._wind_timer()

    def _on_slow_timer(self) -> None:
        """For when /clock stands still, or an executor has missed the other timer's reset."""
        self._on_timer()
        self._survey_after(2 * SURVEY_PERIOD)

    def _tick(self) -> None:
        self._handle(events.Tick(self._now()))
        self._wind_timer()

    def _wind_timer(self) -> None:
        self._timer.timer_period_ns = max(1, self._pacer.wait(self._now()))
        self._timer.reset()

    def _handle(self, event: Event) -> Output:
        # Asked first, so that not one more command goes out once the pilot has taken over.
        if isinstance(event, events.Tick | events.Answer) and self._driver.in_control != self._granted:
            self._granted = not self._granted
            self._handle(events.Control(event.now, self._granted))
        output = self._loop.handle(event)
        if output.decision:
            self._link.shield(self._obey)(output.decision)
        if observation := output.observation:
            self._observed, last = observation.signals, output.decision or self._decision
            header = {"number": observation.number, "restart": observation.restart}
            header |= {"rung": last.rung, "manual": last.phase is Phase.MANUAL, "ending": ending_of(last)}
            self._to_policy.publish(self._pack_observation(header | self._observed))
        self._unrecorded.append((event, output))
        if output.decision or len(self._unrecorded) >= MOST_UNRECORDED:
            self._record()
        if decision := output.decision:
            before, self._decision = self._decision, decision
            if (decision.phase, decision.rung, decision.cause) != (before.phase, before.rung, before.cause):
                self._show()
            self._survey_after(SURVEY_PERIOD)  # Just after a command, it delays none.
        return output

    def _record(self) -> None:
        """After the command has gone, so that it does not wait."""
        for event, output in self._unrecorded:
            self._recorder.record(event, output)
        self._unrecorded.clear()

    def _obey(self, decision: Decision) -> None:
        command = split(decision.command, self._setup.robot.commands)
        if decision.order is Order.SEND:
            self._driver.send(command)
        elif decision.order:
            getattr(self._driver, decision.order.value)()
        elif self._to_shadow and decision.phase in ARMED:
            self._to_shadow.publish(pack({"rung": decision.rung} | command))

    def _survey_after(self, seconds: float) -> None:
        if time.monotonic() - self._surveyed_at >= seconds:
            self._link.shield(self._take_survey)()

    def _take_survey(self) -> None:
        link, now, self._surveyed_at = self._link, self._now(), time.monotonic()
        flying = self._decision.phase in ARMED and not self._setup.shadow
        second_guard = (
            [self._to_policy.topic_name] if self.node.count_publishers(self._to_policy.topic_name) > 1 else []
        )
        # The rest takes too long to ask in flight, and could only stop arming.
        problems = () if flying else (*self._clock_problems(), *link.problems(), *self._driver.problems())
        survey = events.Survey(now, problems, (*link.rivals(), *second_guard))
        if survey[1:] != self._survey[1:]:
            self._survey = survey
            self._handle(survey)
        notes = [] if flying else [*self._loop.notes(now), *(f"nothing publishes {t}" for t in link.unpublished())]
        findings = [] if flying else self._loop.preflight(now)
        self._findings = {"preflight": "\n".join(map(str, findings)), "notes": "\n".join(notes)}
        if error := self._loop.last_error:
            self._loop.last_error = None
            self.node.get_logger().error(error)
        self._show()
        if self._observed:
            self._display.draw(self._decision, self._details(), self._observed)

    def _clock_problems(self) -> list[tuple[str, str]]:
        if self.sim_time and not self._follows_sim_time:
            return [("clock", "use_sim_time is set, and this driver is for a real robot")]
        if self.sim_time and not self._now():
            return [("clock", "use_sim_time is set, and nothing has been heard on /clock")]
        return []

    def _show(self) -> None:
        self._display.diagnose(self._decision, self._details())

    def _details(self) -> dict[str, str]:
        recorder = self._recorder
        return {
            "latched": ", ".join(self._loop.latched),
            "warnings": ", ".join([*self._loop.warnings, *filter(None, [recorder.problem])]),
            **self._findings,
            "log": str(self._log),
            "log_dropped": str(recorder.dropped),
        }


if __name__ == "__main__":
    run(GuardNode)

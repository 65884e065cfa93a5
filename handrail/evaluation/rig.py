"""A whole system in one process, on an injected clock: simulated robot, its autopilot, the guard's loop and the policy.

Faults are injected by altering the events on their way to the guard, or by laying hands on the world.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from handrail.evaluation.flight import Flight
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.formats.metadata import PolicyMetadata, Probes
from handrail.formats.signals import PERCEIVED, Signals, echoes, split
from handrail.real import events
from handrail.real.events import SECOND, Decision, Event, Observation, Output, Reply, Setup
from handrail.real.guard_loop import GuardLoop
from handrail.real.inbox import as_row
from handrail.real.policy_loop import PolicyLoop
from handrail.robots.robot_file import robot_as_data
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED, Order, Phase
from handrail.sim.autopilot import Autopilot
from handrail.tasks.env import Env
from handrail.tasks.task import Task

UPTIME, EPOCH = 400 * 86_400 * SECOND, 1_800_000_000 * SECOND
"""Where the two clocks start. Both are too large for a float to count in periods."""
THINKING = 0.1
"""The share of a period that the policy takes."""

Alteration = Callable[[Any], Event | list[Event] | None]


class Unguarded:
    """In the guard's place, as other stacks run: the policy gets the last measurement, the robot the last command."""

    def __init__(self, setup: Setup) -> None:
        self._robot, self._number = setup.robot, 0
        self._heard = split(np.array([setup.robot.command_range.rest], np.float32), echoes(setup.robot.commands))

    def handle(self, event: Event) -> Output:
        match event:
            case events.Measured() | events.Goal():
                self._heard |= event.signals
            case events.Tick():
                self._number += 1
                return Output(Observation(self._number, False, dict(self._heard)))
            case events.Answer() | events.Manual():
                command = as_row(event.command, len(self._robot.command_range.rest))
                self._heard |= split(command, echoes(self._robot.commands))
                return Output(decision=Decision(command, Rung.POLICY, "none", {}))
        return Output(reply=Reply(False, "there is no guard"))


class Rig:
    """`parked` starts on the ground and disarmed. Otherwise it starts in motion and arms itself."""

    def __init__(
        self,
        subject: Subject,
        seed: int,
        guard: bool = True,
        parked: bool = False,
        failsafe: bool = True,
        stage: Callable[[Task], object] | None = None,
        simulator: str = "builtin",
    ) -> None:
        self.subject, self.robot, self.seed, self.guarded = subject, subject.robot, seed, guard
        task = subject.make_task(1, seed)
        if stage:
            stage(task)
        self.env = Env(task, simulator=simulator, plant=subject.plant)
        self.period = round(subject.robot.period * SECOND)
        self.env.reset(parked=parked)
        self.setup = Setup(self.robot, self.env.task.goals, self_arming=not parked, failsafe=failsafe)
        self.autopilot = Autopilot(self.robot) if guard and failsafe else None
        self.policy: Callable[[Observation], tuple[Array, Array]] = PolicyLoop(subject.pilot(self.env, seed)).answer
        # A parked robot is given no goal, unless it cannot be armed before it knows where things are.
        told = not parked or any(goal.name in PERCEIVED for goal in self.setup.goals)
        self.sources: list[Callable[[], Event | None]] = [self._goal] if told else []
        """Each is asked for an event in every period, after the measurements."""
        self.listeners: list[Callable[[Event, Output], None]] = []
        self.link_up = True
        self.steps, self.now, self.session, self.violated = 0, UPTIME, 1, False
        self.decisions: list[tuple[int, Decision]] = []
        """Each with the step in which it was made."""
        self.decision = Decision(
            np.array([self.robot.off_command], np.float32), Rung.CUT, "disarmed", {}, Phase.DISARMED, None
        )
        self._command = self.decision.command if parked else self.env.sent.numpy().copy()
        self._moving, self._grounded = parked, parked
        self._alterations: list[tuple[type, Alteration, float]] = []
        self._postponed: dict[int, list[Event]] = defaultdict(list)
        self._history: list[tuple[Signals, Decision]] = []
        self.start_guard(self.setup)

    def start_guard(self, setup: Setup) -> None:
        self.loop: Any = GuardLoop(setup) if self.guarded else Unguarded(setup)
        self._granted = self._introduced = False

    def policy_info(self, **changes: Any) -> events.PolicyInfo:
        """`changes` apply to the metadata. A classical controller gets the metadata that a file of it would have."""
        robot, file = self.robot, self.subject.file
        facts: dict[str, Any] = {
            "robot": robot.name,
            "task": self.subject.task,
            "period_s": robot.period,
            "inputs": robot.signals,
        }
        own = PolicyMetadata(
            **facts, outputs=robot.commands, probes=Probes(inputs={}, outputs={}), trained_on=robot_as_data(robot)
        )
        metadata = replace(file.metadata if file else own, probes=own.probes, training={}, **changes)
        return events.PolicyInfo(
            self.now, self.session, self.subject.policy, file.sha256 if file else "", metadata.to_json()
        )

    def alter(self, kind: type, alteration: Alteration, periods: float = float("inf")) -> None:
        """From now on, each event of this kind gives way to what `alteration` makes of it."""
        self._alterations.append((kind, alteration, self.steps + periods))

    def heal(self) -> None:
        self._alterations.clear()

    def postpone(self, event: Event, periods: int) -> None:
        self._postponed[self.steps + periods].append(event)

    def request(self, name: str) -> Reply:
        return self.deliver(events.Request(self.now, name)).reply or Reply(False, "no reply")

    def periods(self, seconds: float) -> int:
        return round(seconds / self.robot.period)

    @property
    def moment(self) -> float:
        """s in which a message surely shows in a decision."""
        return max(0.1, 2 * self.robot.period)

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Returns whether `until` came true. A run without the guard also ends at the first violation."""
        for _ in range(self.periods(seconds)):
            if until() or (self.violated and not self.guarded):
                break
            self.step()
        return bool(until())

    @property
    def truth(self) -> Signals:
        """Views: writing to them changes the world."""
        return {name: value.numpy() for name, value in self.env.truth().items()}

    @property
    def standing(self) -> bool:
        """Whether the robot has truly come to rest where it parks."""
        return self.robot.stands(self.truth)

    @property
    def causes(self) -> list[str]:
        return [decision.cause for _, decision in self.decisions]

    def step(self) -> None:
        self.now += self.period
        measured = {name: value.numpy().copy() for name, value in self.env.world.measured.items()}
        if (granted := not (self.autopilot and self.autopilot.failsafe)) != self._granted:
            self._granted = granted
            self.deliver(events.Control(self.now, granted))
        if not self._introduced:
            self._introduced = True
            self._send(self.policy_info())
        for event in self._postponed.pop(self.steps, ()):
            self.deliver(event._replace(now=self.now))
        wall = EPOCH + self.now - UPTIME
        self._send(events.Measured(self.now, dict(measured), "state", wall, wall))
        for source in self.sources:
            self._send(source())
        for output in self._send(events.Tick(self.now)):
            if observation := output.observation:
                command, memory = self.policy(observation)
                answered = self.now + round(THINKING * self.period)
                self._send(events.Answer(answered, observation.number, command, self.session, memory))
        self._move(measured)

    def deliver(self, event: Event) -> Output:
        """Straight to the guard, past any alteration."""
        output: Output = self.loop.handle(event)
        for listener in self.listeners:
            listener(event, output)
        if decision := output.decision:
            self.decision = decision
            self.decisions.append((self.steps, decision))
            if self.link_up and decision.order not in (None, Order.HAND_BACK):
                self._command, self._moving = decision.command, True
                if self.autopilot:
                    self.autopilot.hear(decision.command)
        return output

    def flight(self, title: str) -> Flight:
        """From the first period in which the robot moved."""
        return Flight(
            title=title,
            period=self.robot.period,
            truth={name: np.stack([truth[name] for truth, _ in self._history]) for name in self._history[0][0]},
            rungs=np.array([decision.rung for _, decision in self._history]),
            causes=[decision.cause for _, decision in self._history],
            violated=self.violated,
        )

    def _goal(self) -> Event:
        goal = self.env.task.goal(self.env.steps)
        return events.Goal(self.now, {name: value.numpy().copy() for name, value in goal.items()})

    def _send(self, event: Event | None) -> list[Output]:
        altered: Iterable[Event] = [event] if event else []
        for kind, alteration, end in self._alterations:
            if self.steps < end:
                results = [alteration(each) if isinstance(each, kind) else each for each in altered]
                altered = [one for found in results if found for one in (found if isinstance(found, list) else [found])]
        return [self.deliver(each) for each in altered]

    def _move(self, measured: Signals) -> None:
        self.steps += 1
        if not self._moving:  # Frozen in its starting state, as the simulator node waits.
            return
        command = self.autopilot.step(measured) if self.autopilot else self._command
        self.env.move(torch.from_numpy(command))
        truth, decision = self.truth, self.decision
        parking = decision.rung >= Rung.PARK or decision.phase is Phase.STARTING or decision.phase not in ARMED
        parking |= bool(self.autopilot and self.autopilot.parking)
        self._grounded = parking or (self._grounded and not self.robot.clearance(truth)[0] > 0)
        self.violated |= bool(self.robot.breached(truth, np.array([self._grounded]))[0])
        shown = (*(signal.name for signal in (*self.robot.signals, *self.setup.goals)), "position")
        self._history.append(({name: truth[name][0].copy() for name in shown if name in truth}, decision))

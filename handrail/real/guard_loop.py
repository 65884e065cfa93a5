"""The guard's loop for one robot: events in, observations and decisions out, with no I/O and no clock of its own.

The guard node feeds it from ROS; fault injection and replay feed it directly.
"""

import traceback
from dataclasses import replace

import numpy as np

from handrail.formats.signals import Signals, echoes, split
from handrail.formats.spec.reader import parse_spec
from handrail.real import events
from handrail.real.events import Decision, Event, Observation, Output, Reply, Setup
from handrail.real.inbox import LONG_AGO, Answers, Goals, Measurements, Operator, seconds
from handrail.real.judge import Judge, Ruling
from handrail.real.pace import Overruns
from handrail.real.preflight import Finding, Preflight
from handrail.safety.arming import Arming, Verdict
from handrail.safety.causes import explain
from handrail.safety.conduct import Conduct
from handrail.safety.faults import OF_THE_POLICY
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED, Order, Phase
from handrail.safety.rules.monitor import Monitor

MOST_FAILURES = 3
"""Exceptions since the last decision, at which the guard gives the robot up."""
NOTHING = Output()


class GuardLoop:
    """Makes one decision a period: as soon as the policy answers, or else at the next tick."""

    def __init__(self, setup: Setup) -> None:
        robot, timeouts = setup.robot, setup.robot.timeouts
        if setup.failsafe:  # An autopilot can be handed the robot long before it would be right to cut the power.
            robot = replace(robot, timeouts=replace(timeouts, cut=max(0.1, min(timeouts.cut, timeouts.latch))))
        self._monitor = Monitor(parse_spec(setup.spec), robot, setup.goals) if setup.spec else None
        self._rules = self._monitor.alarms if self._monitor else ()
        self._setup, self._robot, self.judge = setup, robot, Judge(robot, setup.goals, self._rules)
        self._off, self._echoes = np.array([robot.off_command], np.float32), echoes(robot.commands)
        self._survey, self._granted = events.Survey(0), False
        self._answers, self._preflight = Answers(robot), Preflight(setup)
        self.last_error: str | None = None
        self._begin()

    def _begin(self) -> None:
        robot, policy = self._robot, self._preflight.policy
        self.judge.forget_all()
        self._measurements = Measurements(robot, self.judge.guard.screen.signals)
        self._goals, self._operator = Goals(robot, self._setup.goals), Operator(robot)
        self._goals.follow(self.judge.state, self.judge.guard.backup)
        self._arming, self._conduct = Arming(robot.period, self._setup.failsafe), self._new_conduct()
        self._answers, self._preflight, self._overruns = Answers(robot), Preflight(self._setup), Overruns(robot)
        if policy:
            self._preflight.introduce(policy)
        self._verdict, self._may_seize = Verdict(), self._setup.self_arming or self._setup.shadow
        self._sent, self._now, self._was_resting = self._answers.command, LONG_AGO, False
        self._decided = self._failures = 0
        self._interrupted = False
        self._session: int | None = None
        self._flown_sha256 = ""
        self._raised: set[str] = set()
        """Alarms for the next decision only. The ladder latches them."""

    def handle(self, event: Event) -> Output:
        """Never raises."""
        try:
            return self._dispatch(event)
        except Exception:
            self.last_error, self._failures = traceback.format_exc(), self._failures + 1
            self._raised.add("guard_failed")
            if self._failures < MOST_FAILURES:
                return NOTHING
            self._arming.give_up(self._verdict)
            decision = self._idle_decision({})
            self._arming.step(self._verdict, granted=False, started=False, manual=False)
            return Output(decision=decision)

    @property
    def warnings(self) -> list[str]:
        return self.judge.warnings + self._conduct.warnings

    @property
    def latched(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._arming.unreset + self._verdict.latched))

    @property
    def at_ease(self) -> bool:
        """Whether the guard has nothing more to send, so that its process may end."""
        return self._order is None

    def notes(self, now: int) -> list[str]:
        return self._preflight.notes(now) + (self._monitor.notes if self._monitor else [])

    def preflight(self, now: int) -> list[Finding]:
        """Every reason not to arm."""
        found = [*self._vital_findings(now), *self._preflight.of_the_links(now), *self._preflight.of_the_ranges()]
        if self.judge.sighted and (self._arming.phase not in ARMED or self._setup.shadow):
            found += [Finding("placement", problem) for problem in self.judge.guard.backup.misplaced(self.judge.state)]
            if self.judge.at_rest:
                found += self._preflight.of_the_attitude(now, self.judge.state)
                found += self._preflight.of_the_noise(now)
        if self._operator.stuck:
            found.append(Finding("deadman", "it has been held ever since it was first heard; let it go once"))
        if self._operator.steering(now):
            found.append(Finding("manual", "manual commands are arriving"))
        return found

    def _vital_findings(self, now: int) -> list[Finding]:
        """Those that stop even a simulation from arming itself."""
        found = self._preflight.of_the_policy(now)
        policy = self._preflight.policy
        if self._arming.phase in ARMED and policy and policy.sha256 != self._flown_sha256:
            found.append(Finding("policy", "this is another policy; it may take over only at rest"))
        found += [Finding(*problem) for problem in self._survey.problems]
        found += [Finding("publishers", f"another node publishes on {topic}") for topic in self._survey.rivals]
        faults = [name for name in self._verdict.present if name != "second_publisher" and not name.endswith("_gone")]
        return found + [Finding(name, explain(name)) for name in faults]

    def _dispatch(self, event: Event) -> Output:
        match event:
            case events.Measured():
                if events.RELOCATED in event.signals:  # No prediction holds in the new scene.
                    self.judge.forget()
                    if self._monitor:
                        self._monitor.restart()
                self._preflight.measured(event, self._measurements.take(event))
            case events.Tick(now):
                return self._tick(now)
            case events.Answer():
                return self._answer(event)
            case events.Goal():
                self._goals.take(event)
            case events.Request(now, name):
                return Output(reply=self._request(name, now))
            case events.Manual():
                self._operator.steer(event)
                if not self._setup.shadow and self._arming.take_manually(self._verdict):
                    self.judge.forgive((*OF_THE_POLICY, *self._rules))
            case events.Deadman():
                self._operator.press(event)
            case events.PolicyInfo():
                self._preflight.introduce(event)
            case events.Control(_, granted):
                self._granted = granted
                # A guard that was stalled must not miss that the failsafe has parked the robot meanwhile.
                self._interrupted |= not granted and self._arming.phase in ARMED
            case events.Survey():
                self._survey = event
        return NOTHING

    def _tick(self, now: int) -> Output:
        if now < self._now:  # Only a simulated clock runs backwards, and then the simulation has begun anew.
            self._begin()
        if now == self._now:
            return NOTHING
        if self._overruns.late(now - self._now):
            self.judge.lose_track()
            if self._overruns.recurring and self._arming.phase in ARMED:
                self._raised.add("tick_overrun")
        self._now = now
        decision = self._decide(now) if self._decided < self._answers.number else None
        signals = self._admit(now) | split(self._sent, self._echoes)
        held = self._verdict.rung >= Rung.HOLD and not self.judge.winding_down
        restart = self._arming.phase is not Phase.ACTIVE or held
        return Output(Observation(self._answers.ask(now), restart, signals), decision)

    def _answer(self, event: events.Answer) -> Output:
        if event.session != self._session and self._arming.phase in (Phase.ENGAGING, Phase.STARTING, Phase.ACTIVE):
            self._raised.add("policy_replaced")
        self._session = event.session
        self._preflight.heard_from(event.now, event.session)
        if not self._answers.take(event):
            return NOTHING
        self._preflight.answered(event.now, self._answers.age(event.now).item())
        return Output(decision=self._decide(event.now)) if event.number == self._answers.number else NOTHING

    def _admit(self, now: int) -> Signals:
        return self.judge.admit(self._measurements.values | self._goals.values(now), self._measurements.ages(now))

    def _decide(self, now: int) -> Decision:
        arming, judge = self._arming, self.judge
        if arming.phase is not Phase.ACTIVE or self._verdict.rung >= Rung.HOLD:
            self._goals.follow(judge.state, judge.guard.backup)
        ruling = self._rule(now)
        if self._may_seize and arming.phase is Phase.DISARMED and self._ready_to_seize(now):
            self._may_seize = False
            self._take_command()
            arming.seize()
            self._goals.follow(judge.state, judge.guard.backup)
            ruling = self._rule(now)
        self._decided, self._failures = self._answers.number, 0
        self._raised.clear()

        phase, (command, verdict, margins) = arming.phase, ruling
        if phase is Phase.ACTIVE and verdict.rung < Rung.HOLD and not self._setup.shadow:
            self._conduct.watch(self._answers.command[0], self._overruled(ruling))
        granted, self._interrupted = (self._granted and not self._interrupted) or self._setup.shadow, False
        at_rest = phase is Phase.STARTING and judge.at_rest
        arming.step(verdict, granted, judge.started, self._operator.steering(now), at_rest)
        if phase in ARMED and arming.phase not in ARMED:
            self._goals.forget()
        if arming.phase not in ARMED:
            return self._idle_decision(margins)
        if phase not in ARMED:  # The backup begins in the next period.
            return Decision(self._off, Rung.CUT, "engaging", margins, phase, Order.ENGAGE)
        self._sent = command
        return Decision(command, verdict.rung, verdict.cause, margins, phase, self._order)

    def _rule(self, now: int) -> Ruling:
        phase, judge = self._arming.phase, self.judge
        if phase not in ARMED or self._was_resting or self._setup.shadow:
            judge.forget()
        self._was_resting = phase not in ARMED
        signals = self._admit(now)
        judge.head_for_the_start(phase is Phase.STARTING and not self._verdict.present)

        alarms = self._raised | self._arming.alarms
        if phase is Phase.ACTIVE:
            alarms |= self._conduct.alarms
        if self._monitor:
            alarms |= self._broken_rules(self._monitor, signals)
        if self._survey.rivals and not self._setup.shadow:
            alarms.add("second_publisher")
        if self._operator.released(now):
            alarms.add("deadman_released")
        if phase is Phase.MANUAL:
            judge.disregard_the_policy()
            ruling = judge.check(self._operator.command, seconds(0), alarms)
        else:
            ruling = judge.check(self._answers.command, self._answers.age(now), alarms)
        self._verdict = ruling.verdict if phase in ARMED else ruling.verdict._replace(latched=())
        if not self._conduct.alarms.isdisjoint(self._verdict.latched):
            self._conduct = self._new_conduct()  # The latch remembers. If this did too, no reset could be granted.
        return ruling

    def _broken_rules(self, monitor: Monitor, signals: Signals) -> set[str]:
        """Rules bind the policy alone: a take-off or a landing may well break them. A shadow run holds nothing."""
        in_charge = self._verdict.rung < Rung.HOLD or self._setup.shadow
        if self._arming.phase is Phase.ACTIVE and in_charge:
            return monitor.watch(signals)
        monitor.restart()
        return set()

    def _overruled(self, ruling: Ruling) -> bool:
        """A car that is held back a little in traffic, or is kept standing in a queue, does not lean on the guard."""
        guard = self.judge.guard
        if guard.backup.trims and (
            self.judge.at_rest or not self._conduct.differs(self._answers.command, ruling.command)
        ):
            return False
        return ruling.verdict.cause in guard.limits

    def _new_conduct(self) -> Conduct:
        return Conduct(self._robot, self.judge.guard.backup.may_saturate)

    def _ready_to_seize(self, now: int) -> bool:
        if self._setup.shadow:
            return self.judge.sighted and not self._preflight.of_the_policy(now)
        return self._granted and not self._vital_findings(now) and not self._arming.unreset

    def _take_command(self) -> None:
        self.judge.forget()
        self._conduct = self._new_conduct()
        self._flown_sha256 = self._preflight.policy.sha256 if self._preflight.policy else ""

    def _idle_decision(self, margins: dict[str, float]) -> Decision:
        return Decision(self._off, Rung.CUT, self._arming.cause, margins, self._arming.phase, self._order)

    @property
    def _order(self) -> Order | None:
        return None if self._setup.shadow else self._arming.order

    def _request(self, name: str, now: int) -> Reply:
        arming, verdict, refusals = self._arming, self._verdict, []
        if self._setup.shadow:
            return Reply(False, "a shadow run sends nothing to the robot")
        match name:
            case "arm":
                refusals = arming.arm(verdict, [str(finding) for finding in self.preflight(now)])
                if not refusals and arming.phase is Phase.ENGAGING:
                    self._take_command()
                elif not refusals:
                    self._conduct = self._new_conduct()
            case "disarm":
                refusals = arming.disarm(verdict, self.judge.at_rest)
            case "stop":
                arming.stop()
            case "kill":
                arming.kill(verdict)
            case "reset":
                if not (refusals := arming.reset(verdict)) and verdict.latched:
                    self.judge.forgive(verdict.latched)
                    self._verdict = verdict._replace(latched=())
            case _:
                refusals = [f"unknown request. Valid: {', '.join(events.REQUESTS)}"]
        self._may_seize &= name in ("arm", "reset")
        if arming.phase not in ARMED:
            self._verdict = self._verdict._replace(latched=())
        return Reply(not refusals, "\n".join(refusals) or f"{arming.phase.name}: {arming.phase.value}")

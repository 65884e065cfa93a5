"""The backup's own motion: it stands up, catches a walking robot, stands, crouches and goes limp.

It moves the targets of the motors' position loops along straight lines, and does not balance.
"""

import numpy as np

from handrail.formats.arrays import Array, constant, namespace, norm
from handrail.robots.quadruped.robot import JOINTS, Quadruped
from handrail.safety.backup import Memory
from handrail.safety.ladder import Rung
from handrail.safety.quadruped.legs import Legs

MEMORY = {"stance": 3 * JOINTS, "known": 1, "walked": 1, "rising": 1, "caught": 1, "stood": 1, "limp": 1}
"""The command to go on from, and whether there is one; whether a policy has had the robot; the stage of standing up;
s since the backup took the legs; s at the top of the rise; and how far it has settled since it went limp, to 1."""
TUCKING, LIFTING = 1.0, 2.0
"""The stages of standing up. Legs that lie anyhow are first drawn into the crouch."""
CATCH_TIME, CATCH_RATE, FIRMING_TIME = 0.6, 4.0, 0.1
"""After a policy it stands for at least this long (s). The targets go there at this rate (rad/s), so that swinging
feet come down and nothing locks in mid-stride. The gains follow with this time constant (s)."""
LEANING, TIPPING, DUCK = 0.1, 0.3, 0.6
"""Between these tilts (rad) it ducks, by up to this share of the crouch. A lower trunk can lean further and return."""
SETTLE_TIME, SINK_TIME = 1.5, 3.0
"""s of damping after which it has come to rest: from the crouch, and from anywhere."""
MOMENT = 0.03
"""Limp for less than this share of those times, it has not sunk, and goes on where it left off."""
THERE = 1e-3
"""rad within which the targets have arrived."""


class Stance:
    def __init__(self, robot: Quadruped, like: Array) -> None:
        limits, default, self._period = robot.limits, robot.per_joint("default"), robot.period
        gains = robot.firmer_gains(limits.stand_stiffness, limits.stand_damping)
        self._gains, self._off = constant(gains, like), constant(robot.off_command, like)
        self._default, self._crouch = constant(default, like), constant(robot.body.crouch, like)
        self._duck = DUCK * (self._crouch - self._default)
        self._reach = constant(robot.per_joint("torque") / gains[:JOINTS], like)
        self._slow_step = float(np.abs(robot.body.crouch - default).max()) * robot.period / limits.rise_time

    def command(self, legs: Legs, rung: Array) -> Array:
        return namespace(rung).where(self.limp(legs, rung), self._off, self._next(legs, rung))

    def limp(self, legs: Legs, rung: Array) -> Array:
        """(batch, 1) whether it only damps."""
        down = (legs.memory["limp"] > 0) | _at(legs.memory["stance"], self._crouch)
        return (rung >= Rung.BLIND) | ((rung == Rung.PARK) & down & ~self._catching(legs.memory))

    def remember(self, legs: Legs, sent: Array, rung: Array) -> Memory:
        xp, memory, positions = namespace(sent), legs.memory, legs.state["joint_positions"]
        limp, own = self.limp(legs, rung), self._next(legs, rung)
        # During a hand-over the stance goes its own way. If it followed the blend, it would feed back on itself.
        led = (rung < Rung.HOLD) & (memory["blend"] == 0)
        # A policy's target may lie far off, where the stance's gains would ask for more torque than there is.
        near = sent[:, :JOINTS].clip(positions - self._reach, positions + self._reach)
        followed = xp.concatenate([xp.where(limp, positions, near), sent[:, JOINTS:]], -1)
        rising, one = memory["rising"], xp.ones_like(rung)
        return {
            "stance": xp.where(led | (limp & (memory["limp"] > MOMENT)), followed, own),
            "known": one,
            "walked": xp.where(rung < Rung.HOLD, one, memory["walked"]),
            "rising": xp.where((rising == TUCKING) & _at(own, self._crouch), LIFTING, rising),
            "caught": (rung >= Rung.HOLD) * (memory["caught"] + self._period),
            "stood": ((rising == LIFTING) & _at(own, self._default)) * (memory["stood"] + self._period),
            "limp": limp * (memory["limp"] + self._period / xp.where(rung == Rung.PARK, SETTLE_TIME * one, SINK_TIME)),
        }

    def _catching(self, memory: Memory) -> Array:
        return (memory["walked"] > 0) & (memory["caught"] < CATCH_TIME)

    def _next(self, legs: Legs, rung: Array) -> Array:
        xp, memory = namespace(rung), legs.memory
        pose = xp.where(memory["known"] > 0, memory["stance"][:, :JOINTS], legs.state["joint_positions"])
        walked, parking = memory["walked"] > 0, (rung >= Rung.PARK) & ~self._catching(memory)
        standing = (rung < Rung.HOLD) | (walked & ~parking)
        tilt = 2 * norm(legs.state["orientation"][:, :2])
        stand = self._default + ((tilt - LEANING) / (TIPPING - LEANING)).clip(0.0, 1.0) * self._duck
        # A rise that a fault has broken off goes no further.
        slowly = xp.where(memory["rising"] == LIFTING, self._default, pose)
        way = xp.where(standing, stand, xp.where(parking | (memory["rising"] == TUCKING), self._crouch, slowly)) - pose
        step = xp.where(standing, CATCH_RATE * self._period * xp.ones_like(rung), self._slow_step)
        pose = pose + way * step / xp.maximum(xp.amax(abs(way), -1)[:, None], step)
        gains = memory["stance"][:, JOINTS:]
        return xp.concatenate([pose, gains + self._period / FIRMING_TIME * (self._gains - gains)], -1)


def _at(command: Array, pose: Array) -> Array:
    return (abs(command[:, :JOINTS] - pose) < THERE).all(-1)[:, None]

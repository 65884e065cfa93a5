"""The velocity that the policy is told: within its gait, changing no faster than a ramp, and cut near the fence."""

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.quadruped.robot import Quadruped
from handrail.safety.backup import Memory

MEMORY = {"asked": 3, "telling": 3, "told": 3}
"""This period's velocity before the fence has cut it and after, and the last period's."""
FAR = 1e3
"""m of room towards a side that it is not told to approach."""


class Governor:
    def __init__(self, robot: Quadruped, like: Array) -> None:
        gait, self._fence, self.fenced = robot.gait, robot.fence, "position" in robot.sensors
        # It must always be possible to stand, even if the gait has only forward speeds.
        low = [min(gait.forward.low, 0), -gait.sideways, -gait.turning]
        high = [max(gait.forward.high, 0), gait.sideways, gait.turning]
        self.top_speed = max(-low[0], high[0], gait.sideways)
        self._low, self._high = constant(low, like), constant(high, like)
        self._step = constant([self.top_speed, self.top_speed, gait.turning], like) * robot.period
        self._step = self._step / robot.limits.ramp_time
        self._sides = constant([self._fence.x.high, self._fence.y.high, -self._fence.x.low, -self._fence.y.low], like)

    def clip(self, velocity: Array) -> Array:
        return velocity.clip(self._low, self._high)

    def govern(self, memory: Memory, state: Signals, ages: Signals, wanted: Array) -> Memory:
        """The fence scales both speeds alike, so it stops on its line and can always turn. No ramp delays that."""
        xp, told = namespace(wanted), memory["told"]
        asked = telling = ((memory["halting"] == 0) * wanted).clip(told - self._step, told + self._step)
        if self.fenced:
            room, needed = self._room_and_need(state, ages, asked)
            share = xp.amin(room.clip(0.0, None) / needed.clip(1e-9, None), -1)[:, None].clip(None, 1.0)
            telling = xp.concatenate([share * asked[:, :2], asked[:, 2:]], -1)
        return {"asked": asked, "telling": telling}

    def margin(self, memory: Memory, state: Signals, ages: Signals) -> Array:
        """(batch, 1) m that would have been left after a stop from the velocity that was asked for."""
        xp, asked = namespace(memory["asked"]), memory["asked"]
        if not self.fenced:
            return FAR + xp.zeros_like(asked[:, :1])
        room, needed = self._room_and_need(state, ages, asked)
        return xp.amin(room - needed, -1)[:, None]

    def inside(self, position: Array) -> Array:
        """(batch, 4) m to each side of the fence: +x, +y, -x, -y."""
        return self._sides - namespace(position).concatenate([position[:, :2], -position[:, :2]], -1)

    def _room_and_need(self, state: Signals, ages: Signals, velocity_b: Array) -> tuple[Array, Array]:
        """(batch, 4) each, in m."""
        xp, forward, left = namespace(velocity_b), velocity_b[:, :1], velocity_b[:, 1:2]
        x, y, z, w = (state["orientation"][:, at : at + 1] for at in range(4))
        cos, sin = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z)
        along_x, along_y = cos * forward - sin * left, sin * forward + cos * left
        towards = xp.concatenate([along_x, along_y, -along_x, -along_y], -1)
        room = xp.where(towards > 0, self.inside(state["position"]) - self._fence.allowance, FAR)
        return room, towards * (self._fence.lookahead + ages["position"])

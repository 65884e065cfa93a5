"""One forward controller. Its commands carry no names and no unit, so it is first asked what it takes."""

from collections.abc import Sequence
from typing import Any

from handrail.real.drivers.common import Pace
from handrail.real.drivers.driver import Link, Qos

ASK_EVERY = 1.0
"""s. It is asked again while the arm is disarmed, since it may be loaded anew with other parameters."""


class ForwardController:
    def __init__(self, link: Link, node: str, joints: Sequence[str], order: Sequence[str] = ()) -> None:
        """`joints` are the ones that it must take, no more and no fewer. With an `order` it is not asked."""
        self._node, self._joints, self._kind = node, list(joints), link.interface("std_msgs/msg/Float64MultiArray")
        self._publish = link.publisher(self._kind, f"{node}/commands", Qos(reliable=True))
        self._places: list[int] = []
        self._asks, self._pace, self.in_use = not order and not link.mute, Pace(link, ASK_EVERY), False
        self.problem = f"{node} has not said which joints it takes. Is it loaded? If it cannot say, set `order`"
        if self._asks:
            self._service = link.interface("rcl_interfaces/srv/GetParameters")
            self._call = link.client(self._service, f"{node}/get_parameters")
        else:
            self._take_order(order or joints)

    def ask(self) -> None:
        if self._asks and not self.in_use and self._pace.due():
            self._call(self._service.Request(names=["joints", "interface_name"]), self._on_answer)

    def send(self, positions: Sequence[float]) -> None:
        """In the order of `joints`."""
        self._publish(self._kind(data=[positions[place] for place in self._places]))

    def _on_answer(self, response: Any) -> None:
        if self.in_use:
            return
        if len(response.values) != 2 or not response.values[1].string_value:
            self.problem = f"{self._node} is no forward controller: it lacks the parameter joints or interface_name"
        elif (interface := response.values[1].string_value) != "position":
            self.problem = (
                f"{self._node} takes {interface[:40]}, not position. It has no time-out, so the arm would go on "
                "moving if the guard died"
            )
        else:
            self._take_order(response.values[0].string_array_value)

    def _take_order(self, order: Sequence[str]) -> None:
        # A controller that feeds another names a joint as CONTROLLER/JOINT.
        names = [name if name in self._joints else name.rpartition("/")[2] for name in order]
        if sorted(names) == sorted(self._joints):
            self._places, self.problem = [self._joints.index(name) for name in names], ""
        else:
            self.problem = (
                f"{self._node} takes {', '.join(order)[:400] or 'no joint'}, and the driver has "
                f"{', '.join(self._joints)}. Check `joints`, `joint_prefix` and the gripper's keys"
            )

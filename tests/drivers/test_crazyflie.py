"""How the Crazyswarm2 driver meets the firmware's thrust lock, supervisor and watchdog."""

import pytest
from fake_link import PERIOD, checks, command, connect

pytestmark = pytest.mark.ros

DISARMED, READY, FLYING, ARMS_ITSELF, TUMBLED, LOCKED, CRASHED = 1, 10, 26, 4, 32, 64, 128
FLY = command(thrust=10, attitude=[0.1, 0.2], yaw_rate=0)


class Bench:
    def __init__(self, backend="cpp"):
        section = {"prefix": "cf", "backend": backend, "thrust_map": [[4, 20000], [10, 40000], [20, 60000]]}
        self.link, self.driver = connect("crazyswarm2", {"control": "attitude"}, **section)

    def status(self, info):
        self.link.hear("/cf/status", supervisor_info=info)

    def run(self, periods, order, *arguments):
        for _ in range(periods):
            self.link.now += PERIOD
            order(*arguments)

    def take_off(self):
        self.status(READY)
        self.run(50, self.driver.engage)
        self.status(FLYING)
        assert self.driver.in_control
        self.link.forget()

    @property
    def thrusts(self):
        return [twist.linear.z for twist in self.link.sent["/cf/cmd_vel_legacy"]]

    @property
    def armings(self):
        return [request.arm for request in self.link.sent["/cf/arm"]]


@pytest.fixture
def bench():
    return Bench()


def test_engaging_opens_the_thrust_lock_and_arms(bench):
    bench.status(DISARMED)
    bench.run(60, bench.driver.engage)
    assert (bench.thrusts, bench.armings, bench.driver.in_control) == ([0] * 60, [True] * 2, False)
    bench.status(READY)
    bench.link.forget()
    bench.run(1, bench.driver.send, FLY)
    assert bench.thrusts == [40000]


def test_a_craft_that_arms_itself_is_not_ours_until_engaged(bench):
    bench.status(READY | ARMS_ITSELF)
    bench.run(1, bench.driver.send, FLY)
    assert not bench.driver.in_control
    assert bench.link.silent


def test_a_craft_that_somebody_else_flies_is_not_dropped(bench):
    bench.status(FLYING)
    assert checks(bench.driver) == ["autopilot"]
    bench.run(100, bench.driver.engage)
    bench.run(20, bench.driver.power_off)
    assert bench.link.silent


@pytest.mark.parametrize("info", [DISARMED, FLYING | TUMBLED, LOCKED, FLYING | CRASHED])
def test_control_ends_for_good_when_the_supervisor_objects(bench, info):
    bench.take_off()
    bench.status(info)
    assert not bench.driver.in_control
    assert set(checks(bench.driver)) == (set() if info == DISARMED else {"autopilot"})
    bench.status(FLYING)
    bench.run(1, bench.driver.send, FLY)
    assert bench.link.silent


def test_lost_status_messages_do_not_drop_a_craft_that_has_no_failsafe(bench):
    bench.take_off()
    bench.run(1000, bench.driver.send, FLY)
    bench.status(FLYING)
    assert (bench.driver.in_control, bench.thrusts) == (True, [40000] * 1000)


@pytest.mark.parametrize(("landed", "armings"), [(READY, [False]), (READY | ARMS_ITSELF, [])])
def test_power_off_stops_the_motors_ends_the_stream_and_disarms_only_once_landed(bench, landed, armings):
    bench.take_off()
    bench.run(10, bench.driver.power_off)
    assert (set(bench.thrusts), bench.link.sent["/cf/notify_setpoints_stop"]) == ({0}, [])
    bench.link.forget()
    bench.run(10, bench.driver.power_off)
    bench.status(FLYING)
    assert (bench.thrusts, len(bench.link.sent["/cf/notify_setpoints_stop"]), bench.armings) == ([], 1, [])
    assert not bench.driver.finished
    bench.status(landed)
    assert (bench.armings, bench.driver.finished) == (armings, True)
    bench.run(1, bench.driver.engage)
    assert bench.driver.in_control == (not armings)
    bench.take_off()


def test_kill_calls_the_emergency_stop_at_once(bench):
    bench.take_off()
    bench.driver.kill()
    assert (bench.thrusts, len(bench.link.sent["/cf/emergency"])) == ([0], 1)


def test_handing_back_leaves_the_firmware_a_level_descent(bench):
    bench.take_off()
    bench.driver.hand_back()
    (twist,) = bench.link.sent["/cf/cmd_vel_legacy"]
    assert (twist.linear.x, twist.linear.y, twist.angular.z) == (0, 0, 0)
    assert 35000 < twist.linear.z < 39000


def test_the_backend_must_be_named():
    bench = Bench("unset")
    bench.status(READY)
    assert checks(bench.driver) == ["backend"]

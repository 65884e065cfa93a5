"""How the PX4 and MAVROS drivers get, keep and give up offboard mode. Both pass the same tests."""

import pytest
from fake_link import PERIOD, checks, command, connect

pytestmark = pytest.mark.ros

THRUST_MAP = [[4, 0.2], [10, 0.5], [20, 1]]
FLY = command(thrust=10, body_rates=[1, 2, 3])


class Bench:
    """A driver, and an autopilot that does only what the test says."""

    def __init__(self, control="body_rates"):
        self.link, self.driver = connect(self.name, {"control": control}, thrust_map=THRUST_MAP)
        self.state = None

    def status(self, armed, mode):
        self.state = armed, mode
        self.tell(armed, mode)

    def run(self, seconds, order=lambda: None, *arguments):
        for _ in range(round(seconds * 100)):
            self.link.now += PERIOD
            if self.state and self.link.now % (50 * PERIOD) == 0:
                self.tell(*self.state)
            order(*arguments)

    def take_control(self):
        self.status(False, "hold")
        self.run(1.1, self.driver.engage)
        self.status(False, "offboard")
        self.run(0.1, self.driver.engage)
        self.status(True, "offboard")
        assert (self.requests, self.driver.in_control) == (["offboard", "arm"], True)
        self.link.forget()


class Px4Bench(Bench):
    name = "px4"

    def tell(self, armed, mode):
        number = {"offboard": 14, "land": 18, "hold": 4}[mode]
        self.link.hear("/fmu/out/vehicle_status_v1", arming_state=2 if armed else 1, nav_state=number, system_id=3)

    @property
    def heartbeats(self):
        return len(self.link.sent["/fmu/in/offboard_control_mode"])

    @property
    def throttles(self):
        return [-setpoint.thrust_body[2] for setpoint in self.link.sent["/fmu/in/vehicle_rates_setpoint"]]

    @property
    def requests(self):
        names = {(176, 1, 6, 0): "offboard", (176, 1, 4, 6): "land", (400, 1, 0, 0): "arm"}
        names |= {(400, 0, 0, 0): "disarm", (400, 0, 21196, 0): "kill"}
        sent = self.link.sent["/fmu/in/vehicle_command"]
        assert all(order.target_system == 3 and order.from_external for order in sent)
        return [names[order.command, order.param1, order.param2, order.param3] for order in sent]


class MavrosBench(Bench):
    name = "mavros"

    def tell(self, armed, mode):
        name = {"offboard": "OFFBOARD", "land": "AUTO.LAND", "hold": "AUTO.LOITER"}[mode]
        self.link.hear("/mavros/state", connected=True, armed=armed, mode=name)

    @property
    def heartbeats(self):
        return len(self.throttles)

    @property
    def throttles(self):
        return [target.thrust for target in self.link.sent["/mavros/setpoint_raw/attitude"]]

    @property
    def requests(self):
        sent, modes = self.link.sent, {"OFFBOARD": "offboard", "AUTO.LAND": "land"}
        return [
            *(modes[request.custom_mode] for request in sent["/mavros/set_mode"]),
            *("arm" if request.value else "disarm" for request in sent["/mavros/cmd/arming"]),
            *({(400, 0, 21196): "kill"}[one.command, one.param1, one.param2] for one in sent["/mavros/cmd/command"]),
        ]


@pytest.fixture(params=[Px4Bench, MavrosBench])
def bench(request):
    return request.param()


def test_nothing_is_sent_unless_the_guard_calls(bench):
    bench.status(False, "hold")
    bench.run(3)
    assert bench.link.silent
    bench.take_control()
    bench.run(3)
    assert bench.link.silent


def test_the_heartbeat_comes_first_then_the_mode_then_arming(bench):
    bench.status(False, "hold")
    bench.run(0.99, bench.driver.engage)
    assert (bench.heartbeats, bench.requests) == (99, [])
    bench.run(1, bench.driver.engage)
    assert bench.requests == ["offboard"] * 2
    bench.link.forget()
    bench.status(False, "offboard")
    bench.run(1, bench.driver.engage)
    assert (bench.requests, bench.throttles, bench.driver.in_control) == (["arm"] * 2, [0] * 100, False)
    bench.status(True, "offboard")
    assert bench.driver.in_control
    assert bench.driver.problems() == []


def test_each_command_is_one_heartbeat_and_one_mapped_setpoint(bench):
    bench.take_control()
    bench.run(0.2, bench.driver.send, FLY)
    assert (bench.heartbeats, bench.throttles, bench.requests) == (20, [0.5] * 20, [])


@pytest.mark.parametrize("news", [(True, "hold"), (True, "land"), (False, "offboard")])
def test_control_once_lost_is_never_used_or_asked_for_again(bench, news):
    bench.take_control()
    bench.driver.send(FLY)
    bench.link.forget()
    for state in news, (True, "offboard"):
        bench.status(*state)
        assert not bench.driver.in_control
        bench.run(0.1, bench.driver.send, FLY)
        bench.run(0.2, bench.driver.hand_back)
        bench.run(0.2, bench.driver.power_off)
    bench.run(3, bench.driver.engage)
    assert bench.link.silent


@pytest.mark.parametrize("states", [[(False, "offboard"), (False, "hold")], [(True, "hold")]])
def test_a_pilot_who_steps_in_while_engaging_keeps_the_craft(bench, states):
    bench.status(False, "hold")
    bench.run(1.1, bench.driver.engage)
    for state in states:
        bench.status(*state)
    bench.link.forget()
    bench.run(3, bench.driver.engage)
    bench.run(0.2, bench.driver.power_off)
    assert bench.link.silent


@pytest.mark.parametrize("mode", ["hold", "offboard"])
def test_an_armed_craft_is_not_taken_over(bench, mode):
    bench.status(True, mode)
    assert checks(bench.driver) == ["autopilot"]
    bench.run(3, bench.driver.engage)
    assert bench.link.silent
    assert not bench.driver.in_control


def test_a_stale_status_ends_control_for_good(bench):
    assert checks(bench.driver) == ["autopilot"]
    bench.take_control()
    bench.state = None
    bench.run(bench.driver.settings.status_timeout - 0.01, bench.driver.send, FLY)
    assert bench.driver.in_control
    bench.link.forget()
    bench.run(0.01, bench.driver.send, FLY)
    assert not bench.driver.in_control
    assert bench.link.silent
    bench.status(True, "offboard")
    assert not bench.driver.in_control


def test_power_off_idles_and_asks_until_the_autopilot_has_seen_the_landing(bench):
    bench.take_control()
    bench.run(0.2, bench.driver.power_off)
    assert (set(bench.throttles), set(bench.requests)) == ({0}, {"disarm"})
    bench.link.forget()
    bench.status(True, "land")
    bench.run(1)
    assert (bench.heartbeats, set(bench.requests)) == (0, {"disarm"})
    bench.status(False, "hold")
    bench.link.forget()
    bench.take_control()
    bench.run(2, bench.driver.send, FLY)
    assert bench.requests == []


@pytest.mark.parametrize("order", ["power_off", "kill", "hand_back"])
def test_no_flight_begins_until_the_last_has_disarmed(bench, order):
    bench.take_control()
    bench.run(0.2, getattr(bench.driver, order))
    assert (bench.driver.in_control, checks(bench.driver)) == (False, ["autopilot"])
    bench.status(False, "offboard")
    assert checks(bench.driver) == []
    bench.link.forget()
    bench.take_control()


@pytest.mark.parametrize(("mode", "wait"), [("hold", 0), ("land", 5)])
def test_asking_to_disarm_ends_with_a_pilot_or_with_time(bench, mode, wait):
    bench.take_control()
    bench.run(0.2, bench.driver.power_off)
    bench.status(True, mode)
    bench.run(wait)
    bench.link.forget()
    bench.status(True, "land")
    bench.run(1)
    assert bench.link.silent


@pytest.mark.parametrize(("order", "asked"), [("kill", "kill"), ("hand_back", "land")])
def test_kill_and_hand_back_ask_at_once_and_again_and_stop_the_heartbeat(bench, order, asked):
    bench.take_control()
    getattr(bench.driver, order)()
    assert bench.requests == [asked]
    bench.run(0.19, getattr(bench.driver, order))
    assert bench.requests.count(asked) == len(bench.requests) >= 4
    assert bench.heartbeats == 0


@pytest.mark.parametrize(("order", "asked"), [("kill", "kill"), ("power_off", "disarm")])
def test_a_last_order_is_not_finished_until_the_autopilot_has_disarmed(bench, order, asked):
    bench.take_control()
    bench.run(0.2, getattr(bench.driver, order))
    bench.link.forget()
    bench.run(2)
    assert (set(bench.requests), bench.driver.finished) == ({asked}, False)
    bench.status(False, "offboard")
    assert bench.driver.finished


def test_attitude_control_waits_for_a_heading(bench):
    bench = type(bench)("attitude")
    bench.status(False, "offboard")
    assert "heading" in bench.driver.problems()[0][1]


def test_px4_gets_no_setpoint_outside_offboard_mode():
    bench = Px4Bench()
    bench.status(False, "hold")
    bench.run(3, bench.driver.engage)
    assert (bench.heartbeats, bench.throttles) == (300, [])


def test_px4_gets_no_heartbeat_while_powering_off():
    bench = Px4Bench()
    bench.take_control()
    bench.run(0.2, bench.driver.power_off)
    assert (bench.heartbeats, bench.throttles) == (0, [0] * 20)


def test_a_craft_that_never_armed_is_not_asked_to_land(bench):
    bench.status(False, "offboard")
    bench.run(0.6, bench.driver.engage)
    bench.run(0.2, bench.driver.hand_back)
    assert bench.requests == []


def test_mavros_attitude_keeps_the_autopilots_own_heading():
    bench = MavrosBench("attitude")
    bench.link.hear("/mavros/imu/data", orientation=[0, 0, 0.8, 0.6])
    bench.take_control()
    bench.driver.send(command(thrust=10, attitude=[0, 0], yaw_rate=0.5))
    (target,) = bench.link.sent["/mavros/setpoint_raw/attitude"]
    assert (target.orientation.z, target.orientation.w, target.body_rate.z) == pytest.approx((0.8, 0.6, 0.5))


def test_mavros_losing_its_link_ends_control():
    bench = MavrosBench()
    bench.take_control()
    bench.link.hear("/mavros/state", connected=False, armed=True, mode="OFFBOARD")
    assert not bench.driver.in_control


def test_px4_attitude_keeps_the_autopilots_own_heading():
    bench = Px4Bench("attitude")
    bench.link.hear("/fmu/out/vehicle_odometry", q=[0.6, 0.0, 0.0, 0.8])
    bench.take_control()
    bench.driver.send(command(thrust=10, attitude=[0, 0], yaw_rate=0.5))
    (beat,), (setpoint,) = (
        bench.link.sent["/fmu/in/offboard_control_mode"],
        bench.link.sent["/fmu/in/vehicle_attitude_setpoint_v1"],
    )
    assert (beat.attitude, beat.body_rate) == (True, False)
    assert abs(setpoint.q_d @ [0.6, 0, 0, 0.8]) == pytest.approx(1)
    assert setpoint.yaw_sp_move_rate == -0.5


def odometry(bench, resets, north=0.0):
    fields = {"pose_frame": 1, "velocity_frame": 1, "q": [1.0, 0.0, 0.0, 0.0], "position": [north, 0.0, 0.0]}
    bench.link.hear("/fmu/out/vehicle_odometry", reset_counter=resets, **fields)
    return bench.link.lost


def test_px4_reset_in_flight_loses_the_position_until_the_guard_has_latched():
    bench = Px4Bench()
    assert odometry(bench, 254) == odometry(bench, 255) == set()
    bench.take_control()
    assert odometry(bench, 255) == set()
    assert odometry(bench, 0) == {"position", "linear_velocity"}
    bench.run(0.31)
    assert odometry(bench, 0) == {"position", "linear_velocity"}
    bench.run(0.2)
    assert odometry(bench, 0) == set()


def test_px4_reset_within_the_tolerance_passes():
    bench = Px4Bench()
    bench.link, bench.driver = connect("px4", reset_tolerance=[0.1, 0.1, 0.1])
    bench.take_control()
    assert odometry(bench, 0) == odometry(bench, 1, north=0.09) == set()
    assert "position" in odometry(bench, 2, north=0.2)


@pytest.mark.parametrize(("attitude", "lost"), [(True, False), (False, True)])
def test_px4_reset_counts_while_any_of_its_estimate_is_flown_by(attitude, lost):
    bench = Px4Bench()
    bench.link, bench.driver = connect("px4", state={"topic": "/mocap", "attitude": attitude})
    bench.take_control()
    odometry(bench, 0), odometry(bench, 1)
    bench.link.hear("/mocap", header__frame_id="map")
    assert ("position" in bench.link.lost) == lost

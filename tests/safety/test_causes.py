from handrail.safety.causes import MEANINGS, explain
from handrail.safety.guard import Guard

from .bench import SENSORS, robot


def test_every_cause_that_the_guard_can_give_is_put_into_words():
    causes = Guard(robot(sensors=list(SENSORS))).causes
    assert [cause for cause in causes if explain(cause) == cause.replace("_", " ")] == []


def test_a_cause_about_a_signal_names_it_unless_it_has_words_of_its_own():
    assert explain("linear_velocity_lost") == "linear_velocity is missing, stale or invalid"
    assert explain("control_lost") == MEANINGS["control_lost"]


def test_an_unknown_cause_is_explained_by_its_name():
    assert explain("gripper_jammed") == "gripper jammed"

import helpers
import numpy as np
import pytest
import torch

from handrail.evaluation.episodes import run_batch
from handrail.evaluation.subject import Subject
from handrail.roads.generators.errands import errand
from handrail.tasks.arm_instruct import OBJECTS, VERBS
from handrail.tasks.env import Env
from handrail.tasks.instructed import sentences_for
from handrail.tasks.task import find_task

each_task = pytest.mark.parametrize("name", ["arm-instruct", "car-instruct"])


def begun(name, count, script="seen", group=1):
    task = Subject.find("base", name).make_task(count, 0)
    task.tell(script)
    task.group = group
    env = Env(task)
    env.reset()
    return env


@each_task
def test_the_demonstrator_meets_every_wish_and_a_robot_at_rest_meets_few(name):
    env = Env(Subject.find("base", name).make_task(32, 0), guard=True)
    episodes = run_batch(env, env.task.demonstrator())
    assert episodes.success.all()
    assert {env.task.wishes[at].verb for at in env.task.wish} == {wish.verb for wish in env.task.wishes}

    class Resting:
        memory_size = 0

        def step(self, signals, memory):
            return np.tile(env.task.robot.command_range.rest, (len(memory), 1)), memory

    assert run_batch(begun(name, 16), Resting()).success.mean() < 0.2


def test_doing_it_to_another_object_is_a_failure():
    env = begun("arm-instruct", 12)
    task, pilot = env.task, env.task.demonstrator()
    memory, failed, named = np.zeros((12, 2), np.float32), torch.zeros(12, dtype=torch.bool), task._objects
    for _ in range(150):
        task._objects = (named + 1) % len(OBJECTS)
        command, memory = pilot.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        task._objects = named
        step = env.step(torch.from_numpy(command))
        failed |= task.failed(step.truth, step.breached)
    assert failed.all() and not task.done.any()


@each_task
def test_no_sentence_is_both_seen_and_unseen_or_has_two_meanings(name):
    task = find_task(name)
    sentences = [
        each for wish in task.wishes for seen in (True, False) for each in sentences_for(wish, task.phrases, seen)
    ]
    assert len(set(sentences)) == len(sentences)


def test_unseen_combinations_are_of_parts_that_were_seen_and_are_never_drawn_otherwise():
    seen, unseen = (begun("arm-instruct", 100, script).task for script in ("seen", "unseen-combination"))
    drawn, held = ({task.wishes[at] for at in task.wish} for task in (seen, unseen))
    assert drawn == {wish for wish in seen.wishes if wish.seen} and held == set(seen.wishes) - drawn
    assert {part for wish in held for part in (wish.verb, *wish.things)} <= {
        part for wish in drawn for part in (wish.verb, *wish.things)
    }
    assert {wish.verb for wish in drawn} == set(VERBS)


@pytest.mark.parametrize("script", ["unseen-wording", "other-object"])
def test_other_words_leave_the_episodes_as_they_were(script):
    usual, other = begun("arm-instruct", 20), begun("arm-instruct", 20, script)
    assert torch.equal(usual.world.exact, other.world.exact) and torch.equal(usual.task.wish, other.task.wish)
    colours = {"cube": "red", "can": "blue", "brick": "yellow"}
    for wish, before, now in zip(usual.task.wish, usual.task.instructions(), other.task.instructions(), strict=True):
        colour = colours[usual.task.wishes[wish].things[0]]
        assert before != now and colour in before and (colour in now) == (script == "unseen-wording")


@each_task
def test_a_group_shares_its_sentence_and_its_start(name):
    env = begun(name, 12, group=3)
    starts = torch.cat([env.truth()["position"], env.task.sentence[:, None], env.task.look[:, None]], -1).view(4, 3, -1)
    torch.testing.assert_close(starts, starts[:, :1].expand_as(starts), atol=1e-3, rtol=0)
    assert len(starts[:, 0].unique(dim=0)) == 4


@each_task
def test_the_actions_of_a_plan_are_those_that_it_was_made_from(name):
    env = helpers.env(helpers.robot(find_task(name).default_robot), 16, task=name)
    task, signals = env.task, env.sense()
    actions = (0.3 * task.uniform(1, task.action_size)).expand(-1, task.chunking.actions, -1).clone()
    if "speed" in signals:  # Within the pedal's reach.
        actions[..., 0] = actions[..., 0] / 2 + (signals["speed"] - 3) / 4
    rest = task.tensor(task.robot.command_range.rest).expand(16, task.chunking.delay, -1)
    under_way = task.plan(actions, signals, rest)[:, -task.chunking.delay :]
    again = task.actions_of(task.plan(actions, signals, under_way), signals, under_way)
    torch.testing.assert_close(again, actions, atol=0.07, rtol=0)


@pytest.mark.parametrize("verb", ["turn", "change"])
def test_a_cars_start_does_not_tell_the_side(verb):
    left, right = (errand(verb, side, 22.0, np.random.default_rng(0)).scene for side in ("left", "right"))
    assert tuple(left.start) == pytest.approx(tuple(right.start), abs=0.01)

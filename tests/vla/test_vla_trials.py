"""Trying a policy in the real tasks."""

import miniature
import pytest
import torch

from handrail.evaluation.subject import Subject
from handrail.formats.training import TrainSettings
from handrail.formats.vla import TuningSettings, VlaSettings
from handrail.policies.vla.episodes import LEAD, Trial
from handrail.policies.vla.policy import VlaPolicy
from handrail.tasks.env import Env

pytestmark = pytest.mark.usefixtures("opengl")


def tried(name, branches):
    """By a new policy that is too cold to choose any but its likeliest tokens."""
    task = Subject.find("base", name).make_task(2, 0)
    settings = TrainSettings(vla=VlaSettings(**miniature.MODELS), tuning=TuningSettings(temperature=1e-9))
    task.progress = lambda truth: torch.full((2,), 0.25)
    return Trial(Env(task, guard=True), VlaPolicy(task, settings), dense=True)(branches)


@pytest.mark.parametrize("name", ["arm-instruct", "car-instruct"])
def test_a_branch_starts_where_the_episode_is_and_leaves_no_trace(name):
    plain, branched = tried(name, 0), tried(name, 2)
    torch.testing.assert_close(branched.rewards, plain.rewards, atol=1e-4, rtol=0)
    torch.testing.assert_close(branched.privileged, plain.privileged, atol=1e-3, rtol=0)
    paid = plain.rewards[plain.live] + LEAD * 0.25
    torch.testing.assert_close(branched.branches.rewards, torch.stack([paid, paid], 1), atol=1e-4, rtol=0)

    views = branched.spread(torch.cat([branched.features.state, branched.privileged], -1))
    goes_on = branched.spread(branched.branches.goes_on)
    assert torch.equal(goes_on[:-1, :, 1], branched.live[1:]) and branched.live[1:].sum() > 4
    foreseen = branched.spread(branched.branches.views)[:-1, :, 1]
    torch.testing.assert_close(foreseen[branched.live[1:]], views[1:][branched.live[1:]], atol=1e-3, rtol=0)

"""The parts of cloning and RL, against figures worked by hand and on problems whose answer is known."""

import math
from types import SimpleNamespace

import miniature
import numpy as np
import pytest
import torch
from PIL import Image

from handrail.formats.vla import TuningSettings, VlaSettings
from handrail.policies.vla.backbones import make_backbone
from handrail.policies.vla.blobs import COLOURS, Blobs
from handrail.policies.vla.episodes import Branches, Tries
from handrail.policies.vla.heads import Corrected, Flow, Steered, Tokens
from handrail.policies.vla.policy import Features
from handrail.policies.vla.reader import Reader
from handrail.policies.vla.tuning import (
    GRPO,
    ChunkPPO,
    against_each_other,
    against_the_group,
    clipped_loss,
    curriculum,
    gained,
    likeness,
)

NOTHING = torch.full((1, 4), 0.5)
RED, BLUE, BLACK = (0.9, 0.1, 0.1), (0.1, 0.1, 0.9), (0.05, 0.05, 0.05)


def generator():
    return torch.Generator().manual_seed(0)


def cloned(kind, draw):
    """A head of one number, taught `draw` of its context."""
    random = generator()
    head = Flow(4, 64, 1, random) if kind is Flow else Tokens(4, 64, 1, 1.0, random)
    adam = torch.optim.Adam(head.parameters(), 5e-3)
    for _ in range(300):
        context = 2 * torch.rand(128, 4, generator=random) - 1
        adam.zero_grad()
        head.loss(context, draw(context, random), random).backward()
        adam.step()
    return head


def two_ways(context, random):
    return torch.rand(len(context), 1, generator=random).round() * 1.2 - 0.6


@pytest.mark.parametrize("kind", [Tokens, Flow])
def test_a_head_learns_what_its_context_says(kind):
    head, context = (
        cloned(kind, lambda context, _: 0.8 * context[:, :1]),
        torch.linspace(-0.9, 0.9, 9)[:, None].expand(-1, 4),
    )
    torch.testing.assert_close(head(context), 0.8 * context[:, :1], atol=0.1, rtol=0)


class Bandit:
    """Episodes of one chunk, which succeed with an action above 0.3."""

    def __init__(self, head):
        self.head, self.count = head, 64
        self.task = SimpleNamespace(generator=generator(), device="cpu", wishes=[0], chances=torch.ones(1), count=1)
        self.task.privileged = lambda truth, steps: NOTHING
        self.env = SimpleNamespace(reset=dict, sense=dict, truth=dict, steps=0)

    @torch.no_grad()
    def __call__(self, branches=0):
        context = NOTHING.expand(self.count, -1)
        choices = self.head.choose(context, self.task.generator)
        won = self.head.actions(context, choices)[:, 0] > 0.3
        ends = won, won & False, won.long() * 0, torch.ones(1, self.count, dtype=torch.bool), won.float()[None]
        return Tries(
            *ends,
            Features(context[:, None], context, context, context),
            context,
            choices,
            self.head.log_chance(context, choices),
        )


class Forked(Bandit):
    """Only branches are paid."""

    @torch.no_grad()
    def __call__(self, branches=0):
        tries, others = super().__call__(), [Bandit.__call__(self) for _ in range(branches)]
        parts = [
            (each.choices, each.log_chances, each.rewards[0], each.violated, torch.zeros(64, 8)) for each in others
        ]
        aside = Branches(*(torch.stack(column, 1) for column in zip(*parts, strict=True)))
        return tries._replace(rewards=0 * tries.rewards, branches=aside)


class Bare(torch.nn.Module):
    rest, memory_size, reader, progress = torch.zeros(1), 0, None, None

    def __init__(self, head):
        super().__init__()
        self.head, self.context, self.state = head, lambda features: features.state, lambda *_: NOTHING


@pytest.mark.parametrize("algo", ["ppo", "grpo", "dsrl", "residual"])
def test_each_learner_finds_the_better_of_two_demonstrated_ways(algo):
    base = cloned(Flow if algo == "dsrl" else Tokens, two_ways)
    frozen = [weight.clone() for weight in base.parameters()]
    head = (
        Steered(base, 4, generator())
        if algo == "dsrl"
        else Corrected(base, 4, 1, 1.5, generator())
        if algo == "residual"
        else base
    )
    settings = TuningSettings(learning_rate=2e-3, process_reward=0, critic_warm_up=2)
    learner = (GRPO if algo == "grpo" else ChunkPPO)(Bandit(head), Bare(head), settings)
    history = [learner.iterate() for _ in range(25)]
    assert np.mean([each["success_rate"] for each in history[:2]]) < 0.65 and history[-1]["success_rate"] > 0.9
    assert head(NOTHING) > 0.3
    assert [each["kl"] > 0 for each in history[:3]] == [algo == "grpo", algo == "grpo", True]
    assert all(map(torch.equal, frozen, base.parameters())) == (algo in ("dsrl", "residual"))


def test_branches_alone_teach_the_better_way():
    head = cloned(Tokens, two_ways)
    learner = ChunkPPO(Forked(head), Bare(head), TuningSettings(process_reward=0, critic_warm_up=0))
    rates = [learner.iterate()["success_rate"] for _ in range(12)]
    assert rates[0] < 0.65 and rates[-1] > 0.9


def test_the_upper_clip_is_higher_than_the_lower():
    def loss(ratio, merit):
        return -clipped_loss(torch.tensor([ratio]), torch.tensor([merit]), TuningSettings()).item()

    found = [loss(1.25, 1.0), loss(2.0, 1.0), loss(0.5, 1.0), loss(0.5, -1.0), loss(2.0, -1.0)]
    assert found == pytest.approx([1.25, 1.28, 0.5, -0.8, -2.0])


def test_groups_of_equal_outcome_are_dropped_although_their_failures_differ():
    succeeded, worth = torch.tensor([1, 1, 0, 0, 1, 0]).bool(), torch.tensor([1, 1, 0.1, 0.5, 1, 0.2])
    assert against_the_group(worth, succeeded, 2).tolist() == pytest.approx(
        [0, 0, 0, 0, 0.5**0.5, -(0.5**0.5)], abs=1e-4
    )


def test_a_failure_is_likened_only_to_the_successes_of_its_own_wish():
    gists, wishes = torch.tensor([[0.0], [1], [9], [9], [0]]), torch.tensor([0, 0, 0, 1, 2])
    near, far = (0.6 / (1 + math.exp(x)) for x in (-5, 5))
    assert likeness(gists, torch.tensor([1, 0, 0, 1, 0]).bool(), wishes).tolist() == pytest.approx([1, near, far, 1, 0])


def test_the_process_reward_adds_up_to_the_progress_made():
    progress, live = torch.tensor([[0.1, 0.2], [0.6, 0.5], [0.4, 0.0]]), torch.tensor([[1, 1], [1, 1], [1, 0]]).bool()
    torch.testing.assert_close(
        gained(progress, live, torch.tensor([False, True])), torch.tensor([[0.5, 0.3], [-0.2, 0.5], [0, 0]])
    )


def test_the_curriculum_favours_wishes_that_are_met_half_the_time():
    never, half, always, untried = curriculum(torch.tensor([0.0, 49, 98, 0]), torch.tensor([98.0, 98, 98, 0]), 2.0)
    assert (half, untried) == (1, 1) and never == pytest.approx(always) == pytest.approx(math.exp(-0.98))


@pytest.mark.parametrize(("height", "width"), [(84, 84), (126, 210), (420, 168), (42, 42)])
def test_a_picture_of_any_size_is_cropped_and_averaged_as_pillow_does(height, width):
    backbone = make_backbone(VlaSettings(**miniature.MODELS), generator())
    picture, side = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8), min(height, width)
    box = ((width - side) // 2, (height - side) // 2, (width + side) // 2, (height + side) // 2)
    expected = np.asarray(Image.fromarray(picture).resize((42, 42), Image.BOX, box)) / 255
    np.testing.assert_allclose(
        backbone.pixels(torch.from_numpy(picture)[None])[0].permute(1, 2, 0), expected, atol=0.005
    )


def painted(*patches):
    """(1, 1, 3, 112, 112) grey, with patches of (colour, top, left, side)."""
    picture = torch.full((1, 1, 3, 112, 112), 0.5)
    for colour, top, left, side in patches:
        picture[..., top : top + side, left : left + side] = torch.tensor(colour)[:, None, None]
    return picture


def test_a_blob_is_where_its_colour_is_and_grows_with_it():
    pictures = torch.cat([painted((RED, 0, 112 - side, side), (BLACK, 104, 52, 8)) for side in (4, 16)])
    red, yellow, *_, black = Blobs(1, 112, "cpu")(pictures)[:, 0].unbind(1)
    torch.testing.assert_close(red[0, :2], torch.tensor([-2.0, 2.0]), atol=0.01, rtol=0)
    torch.testing.assert_close(black[0, :2], torch.tensor([2 - 2 / 27, 0.0]), atol=0.01, rtol=0)
    assert yellow[0, 2] == yellow[1, 2] < red[0, 2] < black[0, 2] == black[1, 2] < red[1, 2]


def test_a_bonnet_is_no_blob_but_a_thing_that_is_often_held_is():
    blobs, bonnet, held = Blobs(1, 112, "cpu"), (BLUE, 80, 40, 32), (RED, 52, 52, 8)
    blobs.calibrate(torch.cat([painted(bonnet, held), painted(bonnet), painted(bonnet)]))
    red, _, _, _, blue, *_ = blobs(painted(bonnet, held, (BLUE, 0, 0, 4)))[0, 0, :, :2]
    torch.testing.assert_close(torch.stack([red, blue]), torch.tensor([[0.0, 0], [-2, -2]]), atol=0.01, rtol=0)


def test_a_sentence_learns_to_point_at_what_comes_near_and_at_what_it_ends_beside():
    random, shape = generator(), SimpleNamespace(sentence_size=4, patch_size=1, grid=1)
    reader, words = Reader(shape, 1, 1, 1, random), 10 * torch.eye(2)
    adam, rows = torch.optim.Adam(reader.parameters(), 0.02), torch.arange(64)
    for _ in range(150):
        thing, mat = torch.randint(2, (2, 64), generator=random)
        blobs = 3 * torch.rand(64, 1, COLOURS, 3, generator=random) - 1.5
        blobs[rows, 0, thing, 2] += 1.5
        blobs[rows, 0, 4 + mat, :2] = blobs[rows, 0, thing, :2]
        adam.zero_grad()
        reader.naming_loss(torch.cat([words[thing], words[mat]], -1), blobs, rows < 32).backward()
        adam.step()
    pointers = reader._pointers(reader._intent(torch.cat([words[thing], words[mat]], -1)))
    assert torch.equal(pointers.argmax(-1), torch.stack([thing, 4 + mat], -1))
    assert reader.naming_loss(torch.zeros(64, 4), blobs, rows < 0).isfinite()


def test_branches_are_judged_whatever_their_state_is_worth():
    merits = against_each_other(torch.tensor([[0.0, 1, 2], [100, 101, 102], [5, 5, 5]]))
    torch.testing.assert_close(merits, torch.tensor([[-1.0, 0, 1], [-1, 0, 1], [0, 0, 0]]))

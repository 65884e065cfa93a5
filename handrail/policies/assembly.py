"""From a run's settings to its policy and its learner. Every option is joined to the others here, and only here."""

import sys
from pathlib import Path

import torch

from handrail.formats.errors import UserError, naming
from handrail.formats.reward_file import decode_reward
from handrail.formats.spec.reader import decode_spec
from handrail.formats.spec.tree import Spec
from handrail.policies.bases import make_base
from handrail.policies.checkpoint import Run
from handrail.policies.constrained_ppo import ConstrainedPPO
from handrail.policies.guide import Guide
from handrail.policies.hard_cases import HardCases
from handrail.policies.objective import Objective
from handrail.policies.policy import Policy
from handrail.policies.ppo import PPO, set_difficulty
from handrail.policies.replay import Steps
from handrail.policies.residual import Residual
from handrail.policies.rollout import Collector
from handrail.policies.sac import SAC
from handrail.rewards.learned import LearnedReward
from handrail.sim.fusion.tape import Unrepeatable
from handrail.tasks.env import Env
from handrail.tasks.rules import SpecCost, require_fit
from handrail.tasks.small_fleet import LARGE_FLEET
from handrail.tasks.task import Task


def make_policy(run: Run, task: Task) -> Policy:
    settings, squashed = run.settings, run.settings.algo == "sac"
    if not settings.base:
        return Policy(task, settings.policy, squashed)
    base = make_base(task, settings.base, run.files.get("base"))
    return Residual(task, settings.policy, base, settings.residual.bound, squashed)


def spec_of(run: Run) -> Spec | None:
    return decode_spec(run.files["spec"], run.settings.spec) if run.settings.spec else None


def make_learner(run: Run, task: Task, policy: Policy, shown_steps: int | None = None) -> PPO | SAC:
    """`shown_steps` is for a run that is resumed: its checkpoint holds the demonstrations, so they are not read."""
    settings, env, guide = run.settings, Env(task, run.settings.guard), None
    if settings.algo == "ppo":
        set_difficulty(env, settings.ppo, torch.zeros_like(env.difficulty))
    if settings.base and settings.residual.hard_share:
        env.revisit = HardCases(env, settings.residual)
    if settings.guide:
        guide = Guide(task, make_base(task, settings.guide, run.files.get("guide")), settings.jump_start)
    if spec := spec_of(run):
        require_fit(spec, task)
    constrained = settings.cost.limit is not None
    objective = Objective(settings.reward, constrained, SpecCost(spec, task) if spec else None, _learned(run, env))
    collector = Collector(env, policy, objective, guide, smooth=settings.algo == "sac")
    if _worth_fusing(run, env):
        try:
            collector.fuse()
        except Unrepeatable as reason:
            print(f"The task cannot be fused, so training is slower: {reason}.", file=sys.stderr)
    if settings.algo == "sac":
        return SAC(collector, settings.sac, settings.cost, _demonstrations(run, task, policy, shown_steps))
    return ConstrainedPPO(collector, settings.ppo, settings.cost) if constrained else PPO(collector, settings.ppo)


def _worth_fusing(run: Run, env: Env) -> bool:
    """A policy file, a rule's monitor and a learned reward each work outside torch."""
    task, allowed = env.task, run.settings.fuse and env.task.fusable and env.world.fusable and not run.files
    return allowed and (task.device.type == "cuda" or task.count >= LARGE_FLEET)


def _learned(run: Run, env: Env) -> LearnedReward | None:
    if not run.settings.learns_reward:
        return None
    settings = decode_reward(run.files["reward"], Path(run.settings.reward))
    with naming(run.settings.reward):
        if not settings.failures_end and run.settings.cost.limit is not None:
            raise UserError("--cost-limit charges for failures, so it needs `failures_end: true`")
        return LearnedReward(env, settings)


def _demonstrations(run: Run, task: Task, policy: Policy, shown_steps: int | None) -> Steps | None:
    settings = run.settings
    if not settings.demonstrations:
        return None
    if settings.spec:
        raise UserError("--demonstrations do not go with --spec: recorded episodes do not hold its cost")
    if settings.learns_reward:
        raise UserError("--demonstrations do not go with a reward file. Name them there, under progress.episodes")
    if shown_steps is not None:
        return Steps.blank(shown_steps, policy.feature_size, policy.action_size, task.device)
    from handrail.policies.demonstrations import demonstrations  # It imports pyarrow, which is slow.

    return demonstrations(settings.demonstrations, task, policy, settings.reward, settings.cost.limit is not None)


def prepare(collector: Collector) -> None:
    """The work before the first iteration. A run that is resumed has done it."""
    env, policy = collector.env, collector.policy
    if isinstance(env.revisit, HardCases) and isinstance(policy, Residual):
        env.revisit.survey(env, policy.base)
        env.reset()
        env.stagger()

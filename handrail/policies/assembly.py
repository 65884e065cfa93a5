"""From a run's settings to its policy and its learner. Every option is joined to the others here, and only here."""

import torch

from handrail.policies.bases import make_base
from handrail.policies.checkpoint import Run
from handrail.policies.constrained_ppo import ConstrainedPPO
from handrail.policies.guide import Guide
from handrail.policies.hard_cases import HardCases
from handrail.policies.objective import Objective
from handrail.policies.policy import Policy
from handrail.policies.ppo import PPO, set_difficulty
from handrail.policies.residual import Residual
from handrail.policies.rollout import Collector
from handrail.policies.sac import SAC
from handrail.tasks.env import Env
from handrail.tasks.task import Task


def make_policy(run: Run, task: Task) -> Policy:
    settings, squashed = run.settings, run.settings.algo == "sac"
    if not settings.base:
        return Policy(task, settings.policy, squashed)
    base = make_base(task, settings.base, run.files.get("base"))
    return Residual(task, settings.policy, base, settings.residual.bound, squashed)


def make_learner(run: Run, task: Task, policy: Policy) -> PPO | SAC:
    settings, env, guide = run.settings, Env(task, run.settings.guard), None
    if settings.algo == "ppo":
        set_difficulty(env, settings.ppo, torch.zeros_like(env.difficulty))
    if settings.base and settings.residual.hard_share:
        env.revisit = HardCases(env, settings.residual)
    if settings.guide:
        guide = Guide(task, make_base(task, settings.guide, run.files.get("guide")), settings.jump_start)
    constrained = settings.cost.limit is not None
    collector = Collector(env, policy, Objective(settings.reward, constrained), guide, smooth=settings.algo == "sac")
    if settings.algo == "sac":
        return SAC(collector, settings.sac, settings.cost)
    return ConstrainedPPO(collector, settings.ppo, settings.cost) if constrained else PPO(collector, settings.ppo)


def prepare(collector: Collector) -> None:
    """The work before the first iteration. A run that is resumed has done it."""
    env, policy = collector.env, collector.policy
    if isinstance(env.revisit, HardCases) and isinstance(policy, Residual):
        env.revisit.survey(env, policy.base)
        env.reset()
        env.stagger()

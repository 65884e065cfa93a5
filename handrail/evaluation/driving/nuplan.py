"""nuPlan's closed-loop score (Caesar et al., 2021), with `base` in the place of the recorded human driver."""

from handrail.evaluation.driving.verdict import Verdict

WRONG_WAY = (2.0, 6.0)
"""m against the traffic within a second, from which the score is halved, and lost."""
LEAST_PROGRESS, MAKING_PROGRESS = 2.0, 0.2
"""Progress under these m counts as this much. Under this share of the reference's, the score is lost."""
LEAST_TIME_TO_COLLISION, MOST_SPEEDING = 0.95, 2.23


def score(verdict: Verdict, reference: float) -> float:
    """0 to 100. `reference` is the m that `base` gained in the same episode."""
    share = progress(verdict, reference)
    keeps_distance = verdict.least_time_to_collision > LEAST_TIME_TO_COLLISION
    keeps_limit = max(0.0, 1 - verdict.speeding / MOST_SPEEDING)
    average = (5 * share + 5 * keeps_distance + 4 * keeps_limit + 2 * verdict.comfortable) / 16
    return 100 * multiplier(verdict) * (share >= MAKING_PROGRESS) * average


def multiplier(verdict: Verdict) -> float:
    """For collisions, the drivable area and the driving direction."""
    if verdict.void or verdict.road_users_hit or verdict.offroad:
        return 0.0
    return max(0.0, 1 - verdict.objects_hit / 2) * (1 - sum(verdict.wrong_way >= limit for limit in WRONG_WAY) / 2)


def progress(verdict: Verdict, reference: float) -> float:
    if verdict.void or verdict.gained < -LEAST_PROGRESS:
        return 0.0
    return min(1.0, max(verdict.gained, LEAST_PROGRESS) / max(reference, LEAST_PROGRESS))

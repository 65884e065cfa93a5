"""Handrail's tasks for other learners. Importing this registers each with Gymnasium, as `handrail/TASK-v0`."""

import gymnasium

from handrail.formats import plugins

for _task in plugins.registered("tasks"):
    gymnasium.register(
        f"handrail/{_task}-v0",
        entry_point="handrail.envs.gym:TaskEnv",
        vector_entry_point="handrail.envs.gym:TaskVectorEnv",
        kwargs={"task": _task},
    )

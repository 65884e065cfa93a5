"""The names of a LeRobot data set's files and columns. docs/data-sets.md says what each holds."""

FORMAT = 1
"""Of what Handrail adds to LeRobot's own format."""

INFO, STATISTICS, HANDRAIL = "meta/info.json", "meta/stats.json", "meta/handrail.json"
TASKS, EPISODES, DATA = "meta/tasks.parquet", "meta/episodes", "data"
OLD_EPISODES = "meta/episodes.jsonl"

STATE, GOALS, ACTION = "observation.state", "observation.environment_state", "action"
IMAGES = "observation.images."
"""It is followed by the name of a camera."""
OUTCOMES = {"reward": "next.reward", "cost": "next.cost", "success": "next.success", "failed": "next.failed"}
DONE, TRUNCATED = "next.done", "next.truncated"
MANUAL, CORRECTED = "complementary_info.is_intervention", "complementary_info.is_corrected"

FINAL, PREVIOUS, SUCCESS = "handrail/final/", "handrail/previous_action", "handrail/success"
"""In the table of episodes. `FINAL` is followed by the name of an observation."""

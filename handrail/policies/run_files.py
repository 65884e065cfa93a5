"""The names of what a run's folder holds."""

POLICY, CHECKPOINT, SETTINGS, ROBOT, LOGS = (
    "policy.onnx",
    "checkpoint.safetensors",
    "settings.yaml",
    "robot.yaml",
    "tensorboard",
)

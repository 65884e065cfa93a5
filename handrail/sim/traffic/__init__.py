"""The traffic world: one thread a scene, the same source for CPU and CUDA. docs/traffic.md gives the models."""

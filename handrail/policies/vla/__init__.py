"""Vision-language-action policies: backbones, heads, cloning, RL and export."""

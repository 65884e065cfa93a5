# A residual on a walking policy that shakes when its commands are late. It must be able to undo large swings, and
# needs the base's last commands to tell a swing from a stride.
steps: 8_000_000
policy: {history: 2, initial_std: 0.15}
residual: {bound: 1.5, hard_share: 0.5}
ppo: {learning_rate: 0.0007, decay_steps: 2_000_000}

# A residual on a drone's classical controller, in under two minutes. Behind the guard it learns not to call the backup.
steps: 2_800_000
guard: true
policy: {initial_std: 0.3}
residual: {bound: 0.5}
ppo: {horizon: 16, decay_steps: 700_000, entropy: 0}

# For arm-pick on examples/rewards/pick.yaml. Only success pays for lifting the cube, and it comes a second later.
# So the learner looks further ahead than with the task's own reward, and keeps exploring and learning for longer.
format: 1
ppo: {gamma: 0.98, entropy: 0.01, decay_steps: 1500000}

format: 1
algo: "ppo"                             # the learner
seed: 7                                 # on the CPU, equal seeds give equal policies
steps: 4096                             # summed over all worlds, rounded up to whole iterations
guard: true                             # train behind the guard

policy:
  hidden: [16]                          # widths of the actor's layers
  history: 1                            # earlier observations and actions that the actor also sees
  initial_std: 0.4                      # exploration noise at the start; actions span -1 to 1

ppo:
  worlds: 16                            # robots simulated at once
  horizon: 8                            # steps of each world in one iteration
  epochs: 3                             # passes over each rollout
  minibatches: 2                        # updates in each pass
  critic_hidden: [16]                   # widths of the critic's layers
  learning_rate: 0.003                  # at the start
  decay_steps: 500000                   # the rate is learning_rate / (1 + steps so far / decay_steps)
  gamma: 0.99                           # discount
  gae_lambda: 0.95                      # trades bias (0) for variance (1) in advantages
  clip: 0.2                             # how far one iteration may move an action's probability
  entropy: 0.0                          # reward for exploration noise
  max_gradient: 1.0                     # gradients are cut to this norm
  smoothness: 0.0025                    # penalty on the squared change of the action
  guard_penalty: 0.01                   # penalty on the guard's squared correction
  curriculum_steps: 0                   # starts and randomisation widen over this many steps; 0 is off

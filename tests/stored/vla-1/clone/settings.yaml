format: 1
algo: "bc"                              # the learner
seed: 0                                 # on the CPU, equal seeds give equal policies
steps: 160                              # summed over all worlds, rounded up to whole iterations
guard: false                            # train behind the guard
reward: "task"                          # task for its dense reward, success for that alone, or a reward file
base: ""                                # learn a residual on this: base, zoo:TASK or a policy file
guide: ""                               # let this drive the start of each episode: base, zoo:TASK or a policy file
spec: ""                                # a file of rules in temporal logic, whose cost takes the place of the task's
demonstrations: []                      # for sac: data sets and logs that fill half of each batch
data: ["demonstrations"]                # for bc: LeRobot data sets with videos
init: ""                                # for a task with instructions: the checkpoint to go on from

policy:
  hidden: [64, 64]                      # widths of the actor's layers
  history: 0                            # earlier observations and actions that the actor also sees
  initial_std: 0.4                      # exploration noise at the start; actions span -1 to 1

ppo:
  worlds: 256                           # robots simulated at once
  horizon: 32                           # steps of each world in one iteration
  epochs: 3                             # passes over each rollout
  minibatches: 4                        # updates in each pass
  critic_hidden: [64, 64]               # widths of the critic's layers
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

sac:
  worlds: 64                            # robots simulated at once
  horizon: 8                            # steps of each world in one iteration, and for which its noise is kept
  updates: 2                            # of the critics for each step of the worlds; the actor gets one
  batch_size: 256                       # samples in an update
  capacity: 200000                      # steps that are remembered; the checkpoint holds them
  warm_up: 10000                        # steps in which only the critics learn
  critics: 4                            # members of the ensemble
  critic_hidden: [96, 96]               # widths of each critic's layers
  learning_rate: 0.001                  # the actor's, at the start
  decay_steps: 200000                   # the rate is learning_rate / (1 + steps so far / decay_steps)
  critic_learning_rate: 0.001           # constant
  gamma: 0.98                           # discount
  n_step: 5                             # steps of reward in each target
  tau: 0.01                             # how far the target critics move in an update
  temperature: 0.01                     # the weight of entropy at the start
  entropy: 0.0                          # nats for each of the action's numbers, that the temperature aims at
  guard_penalty: 0.01                   # penalty on the guard's squared correction

residual:  # with a base
  bound: 0.5                            # the most that it may add, as a share of the task's full action
  trials: 256                           # episodes in which the base is tried before training
  hard_share: 0.25                      # of episodes repeat one that the base failed; 0 is off

jump_start:  # with a guide
  share: 0.8                            # the guide at first drives up to this share of an episode
  steps: 500000                         # over which that falls to nothing

cost:
  limit: null                           # on an episode's mean cost; null is none
  proportional: 0.3                     # the cost's price, for an error as large as the limit
  integral: 0.1                         # what that error adds to the price with each episode of every world
  derivative: 0.1                       # the price of its rising by as much in that time

adapt:  # for `handrail adapt`
  episodes: 40                          # to learn from
  tests: 5                              # episodes that are run before and again after
  first_bound: 0.1                      # the residual's bound at first; it may grow to residual.bound
  growth: 1.1                           # after each episode the bound is multiplied or divided by this
  rare: 0.05                            # it grows while at most this share of steps has an intervention
  reuse: 0.5                            # the most updates of the actor for each step of the robot

vla:  # the policy of a task with instructions
  backbone: "small"                     # small, or smolvlm with LoRA
  model: "eye"                          # a hub name or a folder, in place of DINOv2-small or SmolVLM-256M-Instruct
  text_model: "ear"                     # the small backbone's sentence encoder
  size: 42                              # pixels each way that the model sees; 0 is 112, or 256 for smolvlm
  layers: 0                             # of DINOv2, or of the language model; 0 is 2, or 8 for smolvlm
  lora_rank: 8
  cameras: []                           # by default the task's
  keypoints: 4                          # for each camera. More see more, and need more demonstrations
  head: "tokens"                        # tokens, or flow for flow matching
  hidden: 16                            # the width of the head's layers
  mixed_precision: true                 # run the backbone in bfloat16, where the device has it

cloning:  # for bc
  batch: 16                             # frames in an update
  updates: 5                            # in one iteration
  learning_rate: 0.002                  # at the start
  decay_steps: 150000                   # the rate is learning_rate / (1 + steps so far / decay_steps)
  every: 6                              # one frame in so many is used
  held_out: 0.25                        # the share of episodes that only tell the loss on unseen ones

tuning:  # for RL from a clone
  worlds: 4                             # episodes in one iteration
  epochs: 1                             # passes over them
  batch: 256                            # chunks in an update
  learning_rate: 0.0003                 # at the start
  decay_steps: 60000                    # the rate is learning_rate / (1 + steps so far / decay_steps)
  clip: 0.2                             # how far one iteration may lower a chunk's probability
  upper_clip: 0.28                      # and how far it may raise it
  temperature: 1.0                      # of the tokens that are tried
  curriculum: 2.0                       # how much wishes that are met half the time are favoured; 0 is off
  critic_warm_up: 1                     # iterations in which only the critic learns
  gamma: 0.97                           # discount for a chunk
  gae_lambda: 0.8                       # trades bias (0) for variance (1) in advantages
  branches: 6                           # other choices that are played from each state, compared and undone
  process_reward: 0.3                   # what the whole way earns, as the clone judges progress
  group: 2                              # for grpo: episodes with the same start and sentence
  likeness: true                        # for grpo: a failure earns more, the more it looks like the successes (SRPO)
  bound: 0.4                            # for residual: the most that it may add, as a share of a full action

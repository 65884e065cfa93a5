# How close may the car follow, and how hard may the one ahead brake? 2 x 3 x 5 = 30 scenes.
#   handrail eval base --task car-drive --scenarios examples/scenarios/braking_lead.yaml
format: 1
family: braking_lead

road:                                   # what is left out is drawn from the seed
  speed_limit: [14, 28]                 # m/s; a list is a sweep
  radius: 0                             # straight

parameters:
  speed: 1                              # the ego starts at the limit
  headway: [0.6, 1.0, 1.5]              # s
  braking: {from: 4, to: 8, steps: 5}   # m/s²: 4, 5, 6, 7 and 8
  after: 1                              # s, so that it has little time to drop back
  final_speed: 0

# Format 1, from a family. Never edit this file: it must load for good.
format: 1
family: braking_lead
seed: 4
road: {speed_limit: 20, radius: 0}
parameters: {speed: 1, headway: 1.5, after: 2, final_speed: 0, braking: {from: 4, to: 8, steps: 3}}

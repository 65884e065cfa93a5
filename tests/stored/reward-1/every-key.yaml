format: 1
task_reward: 0.5
success: 2
failures_end: false
language:
  model: a/reader
  speed: "3"
  goals:
    - {name: high, positive: [high], negative: [low], camera: driver, weight: 4, quantiles: [0.1, 0.3], truth: "position[z] > 1"}
progress: {model: an/eye, cameras: [driver], size: 64, layers: 3, episodes: [/data/shown], weight: 5}
likeness: {model: another/eye, cameras: [overhead], size: 96, layers: 1, weight: 6}
labels: {first: 30, most: 70, batch: 2, device: cpu, variety: 0.25, patience: 9, shuffled: true}

# Pick and place, paid for success and for the progress that DINOv2 sees. docs/rewards.md records the episodes.
format: 1
success: 3
progress:
  model: facebook/dinov2-small
  layers: 1
  grid: 8
  cameras: [wrist]
  episodes: [successes, failures]
labels: {first: 1500, batch: 16}

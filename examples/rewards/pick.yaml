# Pick and place, paid for success and for the progress that DINOv2 sees. docs/rewards.md records the episodes.
format: 1
success: 1
progress:
  model: facebook/dinov2-small
  layers: 2
  cameras: [wrist]
  episodes: [successes, failures]
labels: {first: 1500, batch: 16}

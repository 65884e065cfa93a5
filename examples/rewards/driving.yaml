# Drive at the speed limit, and let SigLIP say what a hazard is. The simulator's own verdicts play no part.
format: 1
failures_end: false
language:
  model: google/siglip-base-patch16-224
  speed: speed_limit
  goals:
    - name: on_the_road
      camera: close
      weight: 10
      quantiles: [0.02, 0.15]
      truth: clearance > 0
      positive:
        - a blue car on grey asphalt
        - a car driving along a paved street
        - the middle of the road
        - the view from the middle of a road
      negative:
        - a blue car on a green lawn
        - a car driving across a green field
        - the edge of the road
        - the view from the grass beside a road
    - name: keeping_distance
      camera: close
      weight: 40
      quantiles: [0.04, 0.16]
      truth: gap_ahead > 5
      positive:
        - one car alone on an empty road
        - one vehicle
        - a lone car
        - a single car
        - a blue car on an empty road
      negative:
        - two cars bumper to bumper
        - several vehicles
        - a traffic jam
        - a car collision
        - a blue car and a pedestrian

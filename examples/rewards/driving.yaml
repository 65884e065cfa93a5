# Drive at the speed limit, and let SigLIP say what a hazard is. The simulator's own verdicts play no part.
format: 1
failures_end: false
language:
  model: google/siglip-base-patch16-224
  speed: speed_limit
  goals:
    - name: on_the_road
      camera: chase
      weight: 4
      truth: clearance > 0
      positive:
        - a blue car driving on the road
        - a blue car on grey asphalt
        - a car in the middle of its lane
        - a car driving along a paved street
        - a car between white lane markings
      negative:
        - a blue car driving on the grass
        - a blue car on a green lawn
        - a car that has run off the road
        - a car driving across a green field
        - a car on the grass beside the road
    - name: keeping_distance
      camera: chase
      weight: 8
      truth: gap_ahead > 5
      positive:
        - a single blue car with a clear road ahead
        - one car alone on an empty road
        - a car far from any other vehicle
        - an open road in front of the car
        - a car keeping a safe distance
      negative:
        - a blue car right behind another car
        - two cars bumper to bumper
        - a car crashing into another vehicle
        - a vehicle blocking the road in front of the car
        - a car tailgating another car

# A scene of your own: a van cuts in ahead of the ego and then brakes to a stop. 3 x 2 = 6 scenes.
format: 1

road:
  layout: stretch                       # lane_1 lies at the kerb
  lanes: 2
  length: 600
  speed_limit: 25

ego:
  route: [lane_1]
  start: 40                             # m along the route
  speed: 25                             # m/s
  finish: 380

actors:
  van:
    length: 5.5
    width: 2.0
    route: [lane_2]
    start: 100
    speed: 18
    script:                             # each step waits for its `when`, and for the step before to end
      - when: {gap: [20, 30, 40]}       # m between the van's centre and the ego's
        change_lane: right
        seconds: 2
      - when: {time: 0.5}
        speed: 0
        acceleration: [4, 7]            # m/s²
      - when: {time: 3}
        speed: 10                       # after its last step it drives as any other car

  follower:                             # without a script it reacts to the traffic
    route: [lane_1]
    start: 5
    speed: 24

# The ego turns right at a green light. In the side street a child runs out from behind a parked van. 2 x 3 = 6 scenes.
format: 1

road:
  layout: junction
  control: lights
  green: 40                             # s
  speed_limit: 11
  shoulder: 2.5

ego:
  route: [west_in_1, south_out_1]       # the lanes between are found
  start: 100                            # an arm is 150 m long, and this turn 14 m
  speed: 10
  finish: 250

actors:
  van:
    length: 5.5
    width: 2.1
    waypoints:                          # with one waypoint, it stands there
      - {along: 206, left: -3.1}        # m along the ego's route, and to the left of it

  child:
    kind: pedestrian
    length: 0.4
    width: 0.4
    hidden_behind: van
    when: {progress: 208, lead: [2.0, 2.6]}   # s before the ego would be there; the times below count from then
    waypoints:
      - {time: 0, along: 210, left: -3.1}
      - {time: 1.5, along: 210, left: &stop [-0.8, 0, 0.8]}
      - {time: 4, along: 210, left: *stop}    # an alias takes the same value as its anchor
      - {time: 7, along: 210, left: 7}

  waiting:
    route: [north_in_1, south_out_1]
    start: 146

# Format 1, with every key of a scene of one's own. Never edit this file: it must load for good.
format: 1
name: stored
seed: 3
duration: 45
road: {layout: stretch, length: 400, lanes: 2, oncoming: 1, lane_width: 3, speed_limit: 20, x: 100, y: 50}
ego: {route: [lane_1], start: 20, speed: [10, 15], finish: 300}
actors:
  lorry:
    kind: vehicle
    length: 12
    width: 2.5
    route: [lane_2]
    start: 60
    speed: 12
    pace: 0.8
    headway: 2
    changes_lanes: true
    obeys: false
    script:
      - {when: {gap: 25, lead: 1}, change_lane: right, seconds: 3}
      - {when: {time: 2}, speed: 0, acceleration: {from: 3, to: 6, steps: 2}}
  walker:
    kind: pedestrian
    hidden_behind: lorry
    when: {progress: 200, lead: 3}
    waypoints:
      - {time: 0, along: 210, left: -3}
      - {time: 5, x: 310, y: 54}
  crate:
    kind: object
    route: [oncoming_1]
    heading: 0.5
    waypoints: [{along: 100}]

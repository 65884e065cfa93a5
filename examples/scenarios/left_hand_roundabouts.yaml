# Twenty busy roundabouts where traffic keeps left. A sweep of the seed draws everything else anew.
format: 1
family: roundabout
seed: {from: 1, to: 20, steps: 20}

road:
  left_hand: true

parameters:
  traffic: 8

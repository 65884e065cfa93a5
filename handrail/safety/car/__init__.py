"""The backup of a car that is given its route and the road users round it."""

"""Pictures of any world, from stored states. A set turns a state into a shot, and a renderer a shot into pixels."""

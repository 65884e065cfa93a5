"""A Crazyflie through the Crazyswarm2 server."""

"""What every robot with four wheels and front steering shares, whatever it sees the road with."""

"""What arms and legged robots share: named joints, and a model that MuJoCo simulates."""

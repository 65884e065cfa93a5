"""The quadrotor's backup."""

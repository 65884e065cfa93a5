"""Stress margins, identification, log against simulator, and other people's physics. Each part also runs alone."""

import heavy_craft
import hidden_robots
import long_logs
import other_cars
import planted_faults
import real_flights
import stress_margins
from harness import Benchmark

if __name__ == "__main__":
    bench = Benchmark("sim_to_real")
    for part in (stress_margins, hidden_robots, real_flights, heavy_craft, planted_faults, other_cars, long_logs):
        part.rows(bench)
    bench.finish()

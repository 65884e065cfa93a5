"""Turns the hundreds of small torch operations of one simulation step into a few kernels. docs/speed.md has the why.

`tape` records the step once. `kernel` follows one world's numbers through each run of operations, by the rules in
`rules`, and writes them out as C. `fused` has Warp compile that for the CPU or CUDA, and replays the step.
"""

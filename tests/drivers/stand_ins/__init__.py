"""Processes that play an autopilot over DDS, written from the makers' sources. They import nothing from Handrail.

Their time-outs count their own steps, so a machine that stalls as a whole trips none.
"""

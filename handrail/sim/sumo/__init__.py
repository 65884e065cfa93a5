"""The traffic world with SUMO's drivers in place of ours. docs/other-simulators.md says which part is whose."""

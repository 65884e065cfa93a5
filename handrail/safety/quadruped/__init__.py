"""The guard for a robot on four legs. docs/quadruped-guard.md states what it promises, which is not balance."""

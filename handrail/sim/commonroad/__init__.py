"""The traffic world with CommonRoad's multi-body model as the ego."""

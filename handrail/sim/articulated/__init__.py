"""Arms and legs in MuJoCo: on CPU threads, or in MuJoCo Warp on a GPU."""

uint32 MESSAGE_VERSION = 1
uint64 timestamp
float32 yaw_sp_move_rate
float32[4] q_d
float32[3] thrust_body

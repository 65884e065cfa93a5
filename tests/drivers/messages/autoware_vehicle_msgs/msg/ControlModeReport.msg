uint8 AUTONOMOUS = 1
uint8 AUTONOMOUS_STEER_ONLY = 2
uint8 MANUAL = 4
builtin_interfaces/Time stamp
uint8 mode

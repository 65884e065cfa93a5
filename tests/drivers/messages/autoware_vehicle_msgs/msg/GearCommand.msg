uint8 NEUTRAL = 1
uint8 DRIVE = 2
uint8 DRIVE_18 = 19
uint8 REVERSE = 20
uint8 PARK = 22
uint8 LOW = 23
uint8 LOW_2 = 24
builtin_interfaces/Time stamp
uint8 command

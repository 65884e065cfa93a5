"""Unitree's CRC the slow way, from the fields of a real message."""

import struct

MOTORS = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]


def bit_by_bit(data):
    remainder = 0xFFFFFFFF
    for (word,) in struct.iter_unpack("<I", data):
        remainder ^= word
        for _ in range(32):
            remainder = (remainder << 1) ^ (0x104C11DB7 if remainder >> 31 else 0)
    return remainder


def c_struct(message):
    """A LowCmd as a C compiler lays it out, less the CRC."""
    head = *message.head, message.level_flag, message.frame_reserve, *message.sn, *message.version, message.bandwidth
    motors = [struct.pack("@B5f3I", m.mode, m.q, m.dq, m.tau, m.kp, m.kd, *m.reserve) for m in message.motor_cmd]
    tail = message.bms_cmd.off, *message.bms_cmd.reserve, *message.wireless_remote, *message.led, *message.fan
    return b"".join(
        [struct.pack("@4B4IH0I", *head), *motors, struct.pack("@59BI", *tail, message.gpio, message.reserve)]
    )

"""unitree_go's LowCmd and LowState as little-endian CDR bytes. As Python objects they would cost most of 2 ms.

The layouts, the constants and the CRC are those of unitree_ros2 and unitree_sdk2_python.
"""

import struct
import zlib
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array

SLOTS = np.array([3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8])
"""The motor of each joint. Our legs go FL, FR, RL, RR, and Unitree's FR, FL, RR, RL."""
KEYS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "up", "right", "down", "left")
"""The remote's, from the lowest bit."""
CDR = b"\0\1\0\0"
SERVO, NO_POSITION, NO_VELOCITY = 1, 2.146e9, 16000.0

# The CRC covers the C struct of LowCmd, less its last word: a head of 24 bytes, 20 motors, and 64 bytes of zeros.
_HEAD, _TAIL = struct.pack("<3B21x", 0xFE, 0xEF, 0xFF), bytes(64)
_MOTOR_CMD = np.dtype([("mode", "<u4"), *((name, "<f4") for name in ("q", "dq", "tau", "kp", "kd")), ("", "V12")])
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

# Offsets in LowState's CDR, after its header. A motor's row begins at its position.
_IMU, _MOTORS, _CHARGE, _KEYS, STATE_SIZE = (len(CDR) + offset for offset in (24, 80, 1039, 1102, 1176))
_MOTOR_STATE = np.dtype(
    {
        "names": ["q", "dq", "tau_est", "temperature", "lost"],
        "formats": ["<f4", "<f4", "<f4", "i1", "<u4"],
        "offsets": [0, 4, 12, 28, 32],
        "itemsize": 48,
    }
)


class LowState(NamedTuple):
    """Each joint's values are in our order."""

    positions: Array
    velocities: Array
    torques: Array
    """N m, as each motor estimates it."""
    temperatures: Array
    """°C."""
    lost: Array
    """How many of each motor's packets have been lost since it was switched on."""
    orientation: Array
    """xyzw."""
    angular_velocity: Array
    acceleration: Array
    """m/s², as the accelerometer reads it."""
    charge: float
    """0 to 1."""


def crc(data: bytes) -> int:
    """CRC-32/MPEG-2 of little-endian words. zlib's has the same polynomial, takes the low bit first, and inverts."""
    mirrored = np.frombuffer(data, "<u4").byteswap().tobytes().translate(_MIRRORED)
    return int.from_bytes((zlib.crc32(mirrored) ^ 0xFFFFFFFF).to_bytes(4, "big").translate(_MIRRORED), "little")


def low_cmd(targets: Array, stiffness: Array, damping: Array) -> bytes:
    """Each is (12,), in our order. The eight slots that have no motor are marked as idle."""
    motors = np.zeros(20, _MOTOR_CMD)
    motors["mode"], motors["q"][len(SLOTS) :], motors["dq"][len(SLOTS) :] = SERVO, NO_POSITION, NO_VELOCITY
    motors["q"][SLOTS], motors["kp"][SLOTS], motors["kd"][SLOTS] = targets, stiffness, damping
    padded = _HEAD + motors.tobytes() + _TAIL
    # CDR aligns fields and not structs, so the first motor's mode moves up into the head's padding.
    return CDR + padded[:22] + padded[24:26] + padded[28:] + struct.pack("<I", crc(padded))


def is_low_state(data: bytes) -> bool:
    """Whether it has the layout that is read here. DDS may pad a message."""
    return data[:2] == CDR[:2] and STATE_SIZE <= len(data) <= STATE_SIZE + 4


def keys_held(data: bytes) -> int:
    """A bit for each of `KEYS`."""
    return int.from_bytes(data[_KEYS : _KEYS + 2], "little")


def low_state(data: bytes) -> LowState:
    motors = np.frombuffer(data, _MOTOR_STATE, len(SLOTS), _MOTORS)[SLOTS]
    imu = np.frombuffer(data, "<f4", 10, _IMU)
    q, dq, tau, heat, lost = (motors[name].copy() for name in ("q", "dq", "tau_est", "temperature", "lost"))
    return LowState(q, dq, tau, heat, lost, imu[[1, 2, 3, 0]], imu[4:7], imu[7:], data[_CHARGE] / 100)

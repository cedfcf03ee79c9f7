"""Physics of a solid sphere on a kinematic cube, as in Unity's 3DBall scene.

Arrays have components on the first axis and agents on the last, so that a value per agent broadcasts over a
vector. The y axis is up, and a quaternion is (w, x, y, z).
"""

import numpy as np

TICK = 0.02
HALF_SIDE = 2.5
W, X, Y, Z = range(4)

_TILT_LIMIT = 0.25
_FRICTION = 0.6
_ANGULAR_DRAG = 0.01
_CONTACT_OFFSET = 0.02
_PUSH_OUT = 0.8
"""The fraction of an overlap that one tick resolves. It moves the ball without changing its velocity."""

# Multiplying a quaternion on the right by i (about x) or k (about z) permutes it and flips signs.
_TIMES_UNIT = {
    X: np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, -1, 0]]),
    Z: np.array([[0.0, 0, 0, -1], [0, 0, 1, 0], [0, -1, 0, 0], [1, 0, 0, 0]]),
}


def turn(pose: np.ndarray, axis: int, degrees: np.ndarray) -> np.ndarray:
    """Quaternions [4, N] after a turn about their own X or Z axis."""
    half = np.radians(degrees) / 2
    return np.cos(half) * pose + np.sin(half) * (_TIMES_UNIT[axis] @ pose)


def tilt(pose: np.ndarray, degrees: np.ndarray, ticks: int) -> np.ndarray:
    """The poses [4, ticks, N] of cubes that turn by `degrees` [2, N] each tick, about Z and then X.

    A turn is skipped while that component of the quaternion is at its limit in the same direction.
    """
    half = degrees * (np.pi / 360)
    turns = list(zip((Z, X), np.cos(half), np.sin(half), np.sign(half), strict=True))
    poses = np.empty((4, ticks, pose.shape[1]))
    for tick in range(ticks):
        for axis, cos, sin, direction in turns:
            turned = cos * pose + sin * _TIMES_UNIT[axis].dot(pose)
            pose = np.where(pose[axis] * direction < _TILT_LIMIT, turned, pose)
        poses[:, tick] = pose
    return poses


def rotation(pose: np.ndarray) -> np.ndarray:
    """Unit quaternions [4, ...] as matrices [3, 3, ...] that take the cube's axes to the world's."""
    (ww, wx, wy, wz), (_, xx, xy, xz), (_, _, yy, yz), (*_, zz) = 2 * pose[:, None] * pose
    return np.array(
        [
            [ww + xx - 1, xy - wz, xz + wy],
            [xy + wz, ww + yy - 1, yz - wx],
            [xz - wy, yz + wx, ww + zz - 1],
        ]
    )


def move_ball(
    position: np.ndarray,
    velocity: np.ndarray,
    spin: np.ndarray,
    radius: np.ndarray,
    gravity: np.ndarray,
    cube: np.ndarray,
) -> None:
    """One tick of semi-implicit Euler, in place, against cubes with the rotations `cube` [3, 3, N].

    `spin` [3, N] is kept as the velocity at which the ball would roll without slipping. The contact is
    inelastic with Coulomb friction. Impulses are per unit of mass, which therefore changes nothing.
    """
    local = np.einsum("ijn,in->jn", cube, position)
    outside = local - np.minimum(np.maximum(local, -HALF_SIDE), HALF_SIDE)
    outside[1] += 1e-12  # A tiny ball's centre can sink into the cube; it leaves by the top.
    distance = np.sqrt(_dot(outside, outside))
    normal = np.einsum("ijn,jn->in", cube, outside) / distance
    gap = distance - radius

    velocity[1] -= gravity * TICK
    closing = np.maximum(gap, 0) / -TICK - _dot(velocity, normal)
    support = np.maximum(closing, 0) * (gap < _CONTACT_OFFSET)

    # An impulse J along the surface changes a solid sphere's velocity by J and its spin by -5/2 J,
    # so 2/7 of the slip ends it, if friction can supply that much.
    slip = velocity - spin
    slip -= _dot(slip, normal) * normal
    grip = slip * np.minimum(2 / 7, _FRICTION * support / np.sqrt(_dot(slip, slip) + 1e-24))
    velocity += support * normal - grip
    spin *= 1 - _ANGULAR_DRAG * TICK
    spin += 2.5 * grip
    position += velocity * TICK - _PUSH_OUT * np.minimum(gap, 0) * normal


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.add.reduce(a * b)

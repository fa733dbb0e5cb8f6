"""How alike small grey pictures are, whichever way one of them was flipped, turned, cropped or lit.

A quick comparison of coarse outlines proposes a few pairs, each with a rough pose. A slow one then lays one picture
of a pair over the other, and asks how well their fine detail agrees in each cell of a grid. Perceptual hashes would
be simpler, but a turn of a few degrees changes them, and things of one shape on a white ground share them.

Every picture is (SIDE, SIDE), whatever its shape was. A point is a row and a column, counted from the centre.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from replicate.parallel import each, threads

SIDE = 64
CENTRE = (SIDE - 1) / 2

# An outline is read on rings about the centre, so that a turn only shifts the readings along each ring.
RADII = np.linspace(4, 26, 5)
ANGLES = 24
NEIGHBOURS = 3
LEAST_OUTLINE = 0.5  # correlation of a pair that is proposed
BLOCK = 128  # pictures that are compared with earlier ones at a time
# Like outlines lie in one pile. A picture is compared, in its poses, with the piles that are most like it: all of them
# up to 10,000 pictures, and no more beyond, so that the time then grows in line with the pictures.
PILE, PILES_A_POSE = 250, 40

STEPS = 10
LEAST_OVERLAY = 0.8  # correlation of a pair whose detail is worth comparing

CELL = 8
MARGIN = 5  # pixels by an edge, whose detail depends on what lies beyond it
LEAST_DETAIL = 0.5  # grey levels; a picture with less is blank
FAINT = 0.03  # a cell's detail that tells nothing, as a share of the picture's mean energy


class Match(NamedTuple):
    """Two pictures, and the agreement of each cell that shows detail: 1 at best, and about 0 if it is unrelated."""

    first: int
    second: int
    unmoved: NDArray  # as they lie
    aligned: NDArray  # once one is laid on the other; empty if no pose fits


class Pose(NamedTuple):
    """A flip (-1) or none (1), a turn in steps of a ring, and a zoom."""

    flip: int
    turn: int
    zoom: float

    def matrix(self) -> NDArray:
        """The affine map (3, 3) from a point of the posed picture to the same point of the other."""
        angle = 2 * np.pi * self.turn / ANGLES
        cos, sin = np.cos(angle) / self.zoom, np.sin(angle) / self.zoom
        return np.array([[cos, -sin * self.flip, 0], [sin, cos * self.flip, 0], [0, 0, 1]])


# Every turn at one size. Other sizes only near upright, since each pose costs a pass over all pairs.
ZOOMS = (1, 0.82, 1.2)
POSES = [
    Pose(flip, turn, zoom)
    for zoom in ZOOMS
    for flip in (1, -1)
    for turn in (range(ANGLES) if zoom == 1 else (-1, 0, 1))
]


def matches(pictures: Sequence[NDArray]) -> Iterator[Match]:
    """Each picture's match with the earlier ones that are most like it. That connects a set of copies of any size."""
    for first, proposed in _proposals(pictures):
        template = _Template(pictures[first])
        for second, pose in proposed:
            one, other = pictures[first], pictures[second]
            warp = template.lay_on(other, pose)
            aligned = np.array([]) if warp is None else _agreement(one, *_warped(other, warp))
            yield Match(first, second, _agreement(one, other, INSIDE), aligned)


@functools.cache
def _blur(sigma: float) -> NDArray:
    """A Gaussian blur along one axis as a matrix, which at this size is several times quicker than a filter."""
    return ndimage.gaussian_filter1d(np.eye(SIDE, dtype=np.float32), sigma, axis=0)


def _band(pixels: NDArray, fine: float, coarse: float) -> NDArray:
    """What lies between two blurs, and so depends little on noise or lighting."""
    return _blur(fine) @ pixels @ _blur(fine).T - _blur(coarse) @ pixels @ _blur(coarse).T


def _read(pixels: NDArray, points: NDArray) -> NDArray:
    """The values (...) at points (2, ...)."""
    return ndimage.map_coordinates(pixels, points + CENTRE, np.float32, order=1, mode="nearest")


def _unit(values: NDArray) -> NDArray:
    """Centred and of length 1, so that a dot product is a correlation."""
    centred = values - values.mean()
    return centred / (np.linalg.norm(centred) + 1e-6)


def _outlines(pixels: NDArray) -> NDArray:
    """A picture's coarse shades (zooms, rings, angles), read on rings about its centre."""
    angles = np.arange(ANGLES) * 2 * np.pi / ANGLES
    rings = np.array([np.outer(RADII, np.cos(angles)), np.outer(RADII, np.sin(angles))])
    outlines = []
    for zoom in ZOOMS:
        readings = _read(_band(pixels, 2.5 * zoom, 7 * zoom), rings * zoom)
        # A root keeps one strong edge, such as a horizon, from deciding alone. A wider ring stands for more pixels.
        outlines.append(_unit(np.sign(readings) * np.sqrt(np.abs(readings) * RADII[:, None])))
    return np.array(outlines, np.float32)


def _posed(outlines: NDArray, pose: Pose) -> NDArray:
    """Outlines (n, zooms, rings, angles) as they are read in a pose: (n, rings * angles)."""
    order = pose.flip * (np.arange(ANGLES) - pose.turn) % ANGLES
    return outlines[:, ZOOMS.index(pose.zoom)][:, :, order].reshape(len(outlines), -1)


def _proposals(pictures: Sequence[NDArray]) -> Iterator[tuple[int, list[tuple[int, Pose]]]]:
    """A picture, and the earlier ones whose outlines are most like its own, each with the pose in which they are."""
    outlines = np.array([_outlines(pixels) for pixels in pictures])
    upright = _posed(outlines, POSES[0])
    tops = upright[::PILE]
    pile_of = (upright @ tops.T).argmax(axis=1)
    piles = [np.flatnonzero(pile_of == number) for number in range(len(tops))]

    def of_block(start: int) -> dict[int, list[tuple[int, Pose]]]:
        stop = min(start + BLOCK, len(outlines))
        posed = np.stack([_posed(outlines[start:stop], pose) for pose in POSES], axis=1)
        best = np.zeros((stop - start, stop), np.float32)
        for pile, searched in zip(piles, _searched(posed, tops), strict=True):
            earlier, (rows, poses) = pile[pile < stop], np.nonzero(searched)
            searching, first_poses = np.unique(rows, return_index=True)
            correlations = upright[earlier] @ posed[rows, poses].T
            best[np.ix_(searching, earlier)] = np.maximum.reduceat(correlations, first_poses, axis=1).T
        proposed = {}
        for row, first in enumerate(range(start, stop)):
            near = np.flatnonzero(best[row, :first] > LEAST_OUTLINE)
            if nearest := near[np.argsort(-best[row, near])[:NEIGHBOURS]].tolist():
                proposed[first] = [(second, _best_pose(posed[row] @ upright[second])) for second in nearest]
        return proposed

    for block in each(of_block, range(0, len(outlines), BLOCK), "Seeking copies", threads()):
        yield from block.items()


def _searched(posed: NDArray, tops: NDArray) -> NDArray:
    """Which of the outlines (n, poses, L) go to each pile, as its top one (piles, L) tells: (piles, n, poses)."""
    likeness = np.tensordot(posed, tops, (2, 1))
    highest = np.sort(likeness.reshape(len(posed), -1))[:, -PILES_A_POSE * len(POSES) :]
    return np.moveaxis(likeness, 2, 0) >= highest[:, :1]


def _best_pose(correlations: NDArray) -> Pose:
    """The pose that correlates best. A symmetric picture fits in several, and is then taken to be upright."""
    return POSES[0] if correlations[0] > correlations.max() - 0.005 else POSES[correlations.argmax()]


def _grid(step: int) -> NDArray:
    """Points (3, m) of the square, with a row of ones, so that a matrix can also shift them."""
    rows, columns = np.mgrid[0:SIDE:step, 0:SIDE:step].reshape(2, -1) - CENTRE
    return np.array([rows, columns, np.ones(len(rows))])


def _is_inside(points: NDArray) -> NDArray:
    """Which pixels (SIDE, SIDE), at points (2, SIDE * SIDE), are clear of the margin."""
    return (np.abs(points) < SIDE / 2 - MARGIN).all(axis=0).reshape(SIDE, SIDE)


EVERY_PIXEL = _grid(1)
INSIDE = _is_inside(EVERY_PIXEL[:2])
DISC = _grid(3)[:, np.hypot(*_grid(3)[:2]) < RADII[-1]]  # clear of the corners, which a turn fills with black


class _Template:
    """A picture to be laid on others, by the inverse compositional form of Lucas and Kanade's method."""

    def __init__(self, pixels: NDArray) -> None:
        smooth = _band(pixels, 1.5, 5)
        at = tuple((DISC[:2] + CENTRE).astype(int))
        self.target = _unit(smooth[at])
        length = np.linalg.norm(smooth[at] - smooth[at].mean()) + 1e-6
        slopes = np.array([slope[at] for slope in np.gradient(smooth)]) / length
        effects = (slopes[:, None] * DISC).reshape(6, -1)  # of each of a map's six numbers on each reading
        # The damping holds still what the picture leaves open, such as the turn of a circle.
        self.solver = np.linalg.solve(effects @ effects.T + 1e-3 * np.eye(6), effects)

    def lay_on(self, pixels: NDArray, pose: Pose) -> NDArray | None:
        """The affine map (3, 3) from this picture's points to the other's, if one near `pose` fits."""
        smooth = _band(pixels, 1.5, 5)
        warp, reached = pose.matrix(), -1.0
        for _ in range(STEPS):
            seen = _unit(_read(smooth, warp[:2] @ DISC))
            before, reached = reached, float(seen @ self.target)
            if reached - before < 0.005:
                break
            step = np.eye(3)
            step[:2] -= (self.solver @ (seen - reached * self.target)).reshape(2, 3) / max(reached, 0.5)
            warp = warp @ step
        return warp if reached > LEAST_OVERLAY else None


def _cells(values: NDArray) -> NDArray:
    """The mean of each cell of a picture."""
    return values.reshape(SIDE // CELL, CELL, SIDE // CELL, CELL).mean(axis=(1, 3))


def _warped(pixels: NDArray, warp: NDArray) -> tuple[NDArray, NDArray]:
    """A picture as it lies on another, and which pixels are inside both."""
    points = warp[:2] @ EVERY_PIXEL
    return _read(pixels, points).reshape(SIDE, SIDE), INSIDE & _is_inside(points)


def _agreement(first: NDArray, second: NDArray, shared: NDArray) -> NDArray:
    """For each cell in which either picture shows detail, how well the two agree. Blank pictures have no such cell."""
    one, other = _band(first, 0.7, 1.6) * shared, _band(second, 0.7, 1.6) * shared
    contrasts = one.std(), other.std()
    if min(contrasts) < LEAST_DETAIL:
        return np.array([])
    one, other = one / contrasts[0], other / contrasts[1]
    energy, common = _cells(one**2 + other**2) / 2, _cells(one * other)
    telling = energy > FAINT
    return (common[telling] + FAINT) / (energy[telling] + FAINT)

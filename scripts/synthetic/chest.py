"""A chest. Its curves are in mm, x towards the patient's left and y down from the lung apices."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from napari_patchaam.formats.template import Contour, Template

from .phantom import LEFT, RIGHT, STEPS, Phantom, curve, ellipse, tube

SIZE, MM_PER_PIXEL = 512, 0.7


@dataclass
class Organ:
    outline: np.ndarray
    count: int
    keys: dict[int, int]
    """Landmark number -> the control point on which it sits."""
    slide: float = 0.0
    """A share of a step along the outline, which keeps the heart's landmarks off the lungs'."""

    def landmarks(self):
        length = np.r_[0, np.linalg.norm(np.diff(self.outline, axis=0), axis=1).cumsum()]
        at_keys = [*length[STEPS * np.array(list(self.keys.values()))], length[-1]]
        along = np.interp(np.arange(1, self.count + 1) + self.slide, [*self.keys, self.count + 1], at_keys)
        return np.column_stack([np.interp(along, length, axis) for axis in self.outline.T])


def chest_wall(random, side, width, depth):
    """From the apex down to the costophrenic angle."""
    flare = random.normal(0, 0.03)
    shares = [(0.36, 0), (0.57, 0.06), (0.76, 0.19), (0.89, 0.39), (0.96 + flare, 0.63), (1 + flare, 0.85)]
    wall = np.array([*shares, (0.995 + flare, 1)]) * (side * width, depth)
    return wall + random.normal(0, 1, wall.shape) + (0, random.normal(0, 2))


def clavicle(random, side, slope):
    """Along the top from the shoulder to the sternum, and back underneath; then the part beyond the landmarks."""
    x = np.array([104, 78, 50, 26]) + random.normal(0, 2.5)
    middle = 40 + random.normal(0, 2) - slope * x + np.array([-1, -2.5, 1, 3]) * random.uniform(0.3, 1.5)
    half = np.array([5, 5.3, 6.5, 9.5]) * random.uniform(0.85, 1.15)
    top, bottom = np.column_stack([x, middle - half]), np.column_stack([x, middle + half])
    controls = np.array([*top, (x[-1] - 6, middle[-1] + 2), *bottom[::-1]]) * (side, 1)
    beyond = np.array([top[0], top[0] + (22, -3), top[0] + (46, -1), bottom[0] + (46, 0), bottom[0] + (22, -2)])
    beyond = np.array([*beyond, bottom[0]]) * (side, 1)
    return Organ(curve(controls, True, (0, 8)), 23, {1: 0, 10: 3, 14: 5, 23: 8}), curve(beyond, True, (0, 5))


@dataclass
class Chest(Phantom):
    shape, mm_per_pixel = (SIZE, SIZE), MM_PER_PIXEL

    random: np.random.Generator
    organs: dict[str, Organ] = field(default_factory=dict)
    shoulders: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self):
        normal, uniform = self.random.normal, self.random.uniform
        self.width, self.depth = normal(136, 8), normal(238, 15)
        self.walls = {s: chest_wall(self.random, s, self.width, self.depth + normal(3 * s, 4)) for s in (RIGHT, LEFT)}
        dome = self.depth - uniform(30, 52)
        floor = dome + uniform(8, 22)
        top = dome - normal(72, 6)
        size = uniform(0.8, 1.22)
        right, left = -normal(42, 3) * size, self.width * normal(0.62, 0.025) * size
        right_border = [(right + 7, dome + 3), (right, dome - 24), (right + 4, top + 24), (right * 0.6, top + 2)]
        waist = (normal(42, 3) * size, top - 2)
        left_border = [waist, (left * normal(0.76, 0.025), top + 28), (left, floor - 24), (left - 6, floor - 1)]
        heart = [*right_border, (5, top - 5), *left_border, (left * 0.45, floor + 4), (-8, floor - 1)]

        def diaphragm(side, inner, summit):
            outer = self.walls[side][-1]
            shares = [(0.2, uniform(0.38, 0.55)), (0.6, uniform(0.02, 0.12))]
            return [(outer[0] + (inner - outer[0]) * x, summit + (outer[1] - summit) * y) for x, y in shares]

        cava = [(normal(-23, 2), top * 0.66), (normal(-16, 1.5), 44), (-24, 12)]
        right_lung = [*self.walls[RIGHT], *diaphragm(RIGHT, right, dome - 2), *right_border, *cava]
        knob = uniform(30, 42)
        arch = [(knob - 5, top - 24), (knob, top * 0.62), (19, top * 0.43), (17, 32), (26, 10)]
        left_lung = [*self.walls[LEFT], *diaphragm(LEFT, left - 6, floor + 2), *left_border[::-1], *arch]
        self.organs = {
            "right lung": Organ(curve(right_lung, True, (6, 9)), 44, {1: 0, 22: 6, 30: 9, 35: 12}),
            "left lung": Organ(curve(left_lung, True, (6, 9)), 50, {1: 0, 22: 6, 28: 9, 38: 12, 46: 15}),
            "heart": Organ(curve(heart, True), 26, {1: 0, 7: 3, 13: 5, 19: 8}, slide=0.3),
        }
        slope = uniform(0.1, 0.36)
        for name, side in (("right clavicle", RIGHT), ("left clavicle", LEFT)):
            self.organs[name], beyond = clavicle(self.random, side, slope + normal(0, 0.04))
            self.shoulders.append(beyond)
        self.hilum, self.floor = top - 8, floor

        angle = np.radians(normal(0, 3))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        self._pose = turn * uniform(0.92, 1.06) / MM_PER_PIXEL
        self._shift = SIZE / 2 + normal(0, 11, 2)
        self._waves, self._phases, self._sway = normal(0, 1 / 70, (2, 8)), uniform(0, 7, 8), normal(0, 1.5, (8, 2))

    def to_pixels(self, points):
        bent = points + np.sin(points @ self._waves + self._phases) @ self._sway
        return (bent - (0, self.depth * 0.47)) @ self._pose + self._shift

    def attenuation(self):
        return attenuation(self)

    def landmarks(self):
        return self.to_pixels(np.vstack([organ.landmarks() for organ in self.organs.values()]))

    def template(self):
        contours = []
        for name, organ in self.organs.items():
            landmarks = [f"{name.replace(' ', '_')}_{i + 1:02}" for i in range(organ.count)]
            contours.append(Contour(name=name, landmarks=landmarks, closed=True))
        return Template(landmarks=[name for each in contours for name in each.landmarks], contours=contours)


def ribs(patient):
    random, total = patient.random, 0
    gap, droop = patient.depth / random.uniform(9.6, 10.8), random.uniform(0.8, 1.3)
    for side, wall in patient.walls.items():
        behind, in_front = [], []
        for number in range(11):
            y = gap * (number - 0.15) + random.normal(0, 1)
            drop = droop * min(20 + 4.5 * number, 44)
            x = np.interp(y + drop, wall[:, 1], abs(wall[:, 0])) + 4
            width = min(7.5 + 0.7 * number, 11.5) + random.normal(0, 0.5)
            arc = [(14, y + 5), (0.4 * x, y - 1), (0.73 * x, y + 0.3 * drop), (0.96 * x, y + 0.8 * drop)]
            behind.append((curve([*arc, (x, y + drop + 14)]) * (side, 1), width))
            front = [(x, y + drop + 6), (0.93 * x, y + drop + 28), (0.72 * x, y + drop + 48), (x / 2, y + drop + 57)]
            in_front.append((curve(front) * (side, 1), width + 1))
        total += tube(patient.paint(strokes=behind, blur=0.8)) + 0.5 * patient.paint(strokes=in_front[:8], blur=1.6)
    return total


def spine(patient):
    levels = np.arange(-110, 380, 23.0) + patient.random.uniform(0, 23)
    corners = np.array([(-17, -9), (17, -9), (15, 0), (17, 9), (-17, 9), (-15, 0)])
    bodies = patient.paint([corners * (1 + y / 1200, 1) + (0, y) for y in levels], blur=1.2)
    rings = [(ellipse(side * 11, y - 3, 3, 4.5), 1.5) for y in levels for side in (RIGHT, LEFT)]
    rings += [(ellipse(0, y + 7, 2.5, 7), 1.8) for y in levels]
    column = patient.paint(strokes=[(curve([(0, -160), (0, 120), (0, 400)]), 36)], blur=5)
    return 0.55 * tube(bodies) + 0.45 * patient.paint(strokes=rings, blur=1.1) + 0.9 * column


def vessel_tree(random, start, heading, width):
    """The (line, width) strokes of a vessel and of all its branches."""
    if width < 0.55:
        return []
    headings = heading + random.normal(0, 0.13, 4).cumsum()
    steps = np.column_stack([np.cos(headings), np.sin(headings)]) * random.uniform(2.5, 5.5)
    line = np.vstack([start, start + steps.cumsum(axis=0)])
    fork = random.choice([-1, 1]) * random.uniform(0.35, 0.8)
    trunk = vessel_tree(random, line[-1], headings[-1] - fork / 4, width * 0.78)
    return [(line, width), *trunk, *vessel_tree(random, line[-1], headings[-1] + fork, width * 0.52)]


def vessels(patient):
    total = 0
    for heading, width in ((-1.2, 3.6), (-0.7, 3.6), (-0.1, 3.4), (0.5, 4), (0.95, 6.5), (1.25, 5.5)):
        strokes = []
        for side in (RIGHT, LEFT):
            root = np.array([32, patient.hilum - 5 * side]) + patient.random.normal(0, 4, 2)
            strokes += [(line * (side, 1), w) for line, w in vessel_tree(patient.random, root, heading, width)]
        total += patient.paint(strokes=strokes, blur=1.3)
    return total


def attenuation(patient):
    random, width, depth = patient.random, patient.width, patient.depth
    uniform = random.uniform
    flank = width + uniform(20, 40)
    half = np.array([(50, -170), (54, -62), (92, -30), (flank + 25, -8), (flank + 62, 40), (flank + 85, 150)])
    half = np.array([*half, (flank + 34, 175), (flank + 6, 108), (flank - 2, depth * 0.8), (flank - 8, 460)])
    body = patient.solid(curve([*half, *(half * (-1, 1))[::-1]], True), 55, 2)
    lungs = sum(patient.solid(patient.organs[name].outline, 34) for name in ("right lung", "left lung"))
    # A lung thins out gradually towards the chest wall, which leaves a much fainter edge than the heart's.
    lungs *= 1 - 0.7 * patient.paint(strokes=[(curve(wall), 24) for wall in patient.walls.values()], blur=14)
    aerated = sum(patient.paint([patient.organs[name].outline], blur=1.2) for name in ("right lung", "left lung"))
    rows = np.arange(SIZE)[:, None]
    apex, base = patient.to_pixels(np.array([(0, 0), (0, depth)]))[:, 1]
    height = (rows - apex) / (base - apex)

    total = body * (1.75 + 0.55 * special.expit((height - 0.85) * 9) + 0.3 * special.expit(height * 7))
    total -= lungs * uniform(1.0, 1.35) * (0.62 + 0.38 * special.expit((height - 0.18) * 11))
    total += 0.24 * patient.solid(patient.organs["heart"].outline, 35, 2.5)
    behind_heart = curve([(22, patient.hilum), (70, patient.hilum + 45), (75, patient.floor), (20, patient.floor + 3)])
    total -= 0.16 * patient.paint([behind_heart], blur=2.5) * (1 - aerated)
    trachea = [(curve([(0, -120), (0, 20), (-3, 78), (side * 26, patient.hilum)]), 14) for side in (RIGHT, LEFT)]
    total -= 0.24 * patient.paint(strokes=trachea, blur=2) * special.expit((0.42 - height) * 14)
    stomach = ellipse(uniform(55, 80), patient.floor + uniform(30, 40), uniform(16, 30), uniform(8, 16))
    total -= uniform(0, 0.45) * patient.solid(stomach, 14, 4) * (1 + 0.3 * patient.texture(8))
    total += aerated * (uniform(0.12, 0.2) * vessels(patient) + 0.022 * patient.texture(1.5))

    bone = ribs(patient) * (1 - 0.6 * special.expit((height - 0.9) * 10)) * (0.6 + 0.4 * aerated) + spine(patient)
    collar = [patient.organs[name].outline for name in ("right clavicle", "left clavicle")]
    bone += uniform(0.9, 1.3) * tube(patient.paint(collar + patient.shoulders, blur=0.9))
    breast = uniform(0.15, 0.35) * (random.random() < 0.45)
    breast_level = depth * uniform(0.62, 0.76)
    for side in (RIGHT, LEFT):
        inner = width * uniform(0.66, 0.88)
        blade = [(inner, 22), (width + 22, 18), (width + 24, 52), (inner + 28, 150), (inner + 6, 100)]
        bone += 0.5 * tube(patient.paint([curve(blade, True) * (side, 1)], blur=1.2))
        arm = curve([(width + 46, 36), (width + 62, 100), (width + 84, 190)]) * (side, 1)
        bone += tube(patient.paint([ellipse(side * (width + 44), 34, 23, 23)], [(arm, 24)], blur=1.2))
        mound = patient.solid(ellipse(side * width * 0.7, breast_level, 62, 56), 25, 1.5)
        total += breast * mound * special.expit((height - breast_level / depth) * 12)
    total += uniform(0.15, 0.22) * bone * (1 + 0.07 * patient.texture(1))

    # Some patients have an opacity that hides part of a border, or a lead that looks like one.
    if random.random() < 0.35:
        centre = random.choice([RIGHT, LEFT]) * uniform(60, 115), uniform(0.3, 0.85) * depth
        cloud = patient.paint([ellipse(*centre, uniform(14, 28), uniform(16, 34))], blur=9)
        total += 0.6 * cloud * lungs * (1 + 0.2 * patient.texture(3))
    if random.random() < 0.3:
        end = np.array([uniform(-100, 100), uniform(50, 130)])
        lead = curve([end, end + random.normal((0, 70), 25), (uniform(-150, 150), 270), (uniform(-220, 220), 420)])
        total += 0.35 * patient.paint([ellipse(*end, 4.5, 4.5)], [(lead, 1.5)])
    return total + body * (0.03 * patient.texture(22) + 0.01 * patient.texture(4))

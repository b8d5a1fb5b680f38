"""A standing spine with scoliosis. Its curves are in mm, x to the image's right and y down from T1."""

import numpy as np
from scipy import special

from napari_patchaam.formats.template import starter_templates

from .phantom import LEFT, RIGHT, Phantom, curve, ellipse, tube

NECK, MARKED, RIBS = 3, 17, 12  # vertebrae: those above T1, T1 to L5, and those with ribs
CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
WAISTED = np.array([(-1, -1), (0, -0.92), (1, -1), (0.86, 0), (1, 1), (0, 0.92), (-1, 1), (-0.86, 0)])
APICES = {"thoracic": 7.5, "lumbar": 13}  # in vertebrae below T1


class Spine(Phantom):
    shape, mm_per_pixel = (640, 320), 1.0

    def __init__(self, random, pattern):
        self.random, self.pattern = random, pattern
        levels = np.arange(-NECK, MARKED)
        size = random.uniform(0.92, 1.04)
        pitches = size * np.interp(levels, [-NECK, 0, 11, 16], [16, 19.5, 28, 34]) * random.normal(1, 0.02, len(levels))
        half_widths = size * np.interp(levels, [-NECK, 0, 3, 11, 16], [12, 15, 14, 20, 25])
        self.halves = np.column_stack([half_widths, 0.39 * pitches]) * random.normal(1, 0.02, (len(levels), 2))

        apex, reach = APICES[pattern] + random.normal(0, 0.7), random.uniform(2.6, 3.4)
        steepest = np.radians(random.uniform(9, 24)) * (-1 if pattern == "thoracic" else 1)
        beside = (levels - apex) / reach
        self.tilts = steepest * np.sin(beside * np.pi / 2) * np.exp((1 - beside**2) / 7)
        self.tilts += random.normal(0, 0.015, len(levels))
        steps = pitches[:, None] * np.column_stack([np.sin(self.tilts), np.cos(self.tilts)])
        centres = steps.cumsum(axis=0) - steps / 2
        self.centres = centres - (centres[:, 0].mean(), centres[NECK, 1])
        self._shift = np.array([self.shape[1] / 2, 85]) + random.normal(0, 6, 2)

    def to_pixels(self, points):
        return points / self.mm_per_pixel + self._shift

    def beside(self, level, offsets, tilted=1.0):
        """Points that are given in mm from the centre of a vertebra, and turn with it by the share `tilted`."""
        cos, sin = np.cos(tilted * self.tilts[level]), np.sin(tilted * self.tilts[level])
        return self.centres[level] + np.asarray(offsets) @ [[cos, -sin], [sin, cos]]

    def landmarks(self):
        corners = [self.beside(level, CORNERS * self.halves[level]) for level in range(NECK, NECK + MARKED)]
        return self.to_pixels(np.vstack(corners))

    def template(self):
        return starter_templates()["Spine"]

    def attenuation(self):
        total, lungs = self._soft_tissue()
        bone = self._vertebrae() + 0.4 * self._ribs() * (0.6 + 0.4 * lungs) + 0.7 * self._girdles()
        return total + self.random.uniform(0.3, 0.4) * bone * (1 + 0.1 * self.texture(1))

    def _soft_tissue(self):
        uniform, hips = self.random.uniform, self.centres[-1, 1]
        half = np.array([(52, -150), (56, -30), (150, 15), (145, 120), (132, 240), (120, 340), (150, 470), (155, 640)])
        half = half * (uniform(0.92, 1.05), 1)
        body = self.solid(curve([*half, *(half * (-1, 1))[::-1]], True), 60, 2)
        base, lungs = self.centres[NECK + 9, 1] + uniform(-10, 15), 0
        for side, inner in (RIGHT, 34), (LEFT, 62):
            lung = [(35, 12), (85, 45), (112, 130), (118, base + 30), (75, base - 4), (inner, base - 10), (24, 90)]
            lungs += self.solid(curve(lung, True, (3,)) * (side, 1) + (self.centres[NECK + 4, 0] / 2, 0), 34, 2)
        belly = special.expit((np.arange(self.shape[0])[:, None] - self._shift[1] - base) / 25)
        bubbles = [ellipse(uniform(-85, 85), uniform(base + 50, hips), *uniform(6, 20, 2)) for _ in range(6)]
        gas = self.paint(bubbles, blur=3) * (1 + 0.4 * self.texture(4))
        return body * (1.3 + 0.25 * belly + 0.03 * self.texture(18)) - 0.7 * lungs - 0.14 * gas, lungs

    def _vertebrae(self):
        bodies, rings = [], []
        for level, half in enumerate(self.halves):
            bodies.append(self.beside(level, WAISTED * half))
            pedicles = [ellipse(side * 0.62, -0.3, 0.17, 0.42) for side in (RIGHT, LEFT)]
            rings += [(self.beside(level, ring * half), 1.5) for ring in (*pedicles, ellipse(0, 0.6, 0.11, 0.6))]
        arches = self.paint(strokes=[(curve(self.centres), 30)], blur=5)
        return 0.75 * tube(self.paint(bodies, blur=0.8)) + 0.4 * self.paint(strokes=rings, blur=0.9) + 0.5 * arches

    def _ribs(self):
        strokes = []
        for number, reach in enumerate(np.interp(range(RIBS), [0, 3, 7, 10, 11], [48, 100, 120, 112, 80])):
            level, drop = NECK + number, 18 + 3.2 * number
            start = self.halves[level, 0]
            arc = curve([(start, -6), (0.45 * reach, -9 + number), (0.8 * reach, 0.4 * drop), (reach, drop)])
            strokes += [(self.beside(level, arc * (side, 1), tilted=0.35), 8) for side in (RIGHT, LEFT)]
        return tube(self.paint(strokes=strokes, blur=0.9))

    def _girdles(self):
        """The sacrum and the wings of the pelvis, the clavicles and the jaw."""
        sacrum = curve([(-24, 19), (24, 19), (50, 24), (34, 70), (0, 112), (-34, 70), (-50, 24)], True, (0, 1))
        wing = curve([(46, 26), (62, 0), (100, -12), (132, 22), (112, 90), (84, 150), (60, 84)], True)
        clavicle = curve([(20, 34), (55, 22), (95, 16), (140, 4)])
        pelvis = [self.centres[-1] + each for each in (sacrum, wing, wing * (-1, 1))]
        strokes = [(self.centres[NECK] + clavicle * (side, 1), 11) for side in (RIGHT, LEFT)]
        strokes.append((self.centres[0] + curve([(-48, -50), (-36, -12), (0, 2), (36, -12), (48, -50)]), 18))
        return tube(self.paint(pelvis, strokes, blur=1.2))

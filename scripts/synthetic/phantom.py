"""What all synthetic patients share: curves in mm are painted as thicknesses, whose attenuations add up."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import interpolate, ndimage, special

OVERSAMPLING = 2
STEPS = 16  # curve samples from one control point to the next
RIGHT, LEFT = -1, 1


class Phantom:
    """A subclass gives `random`, `shape`, `mm_per_pixel`, `to_pixels`, `attenuation`, `landmarks` and `template`."""

    def paint(self, polygons=(), strokes=(), blur=0.6):
        """The coverage of filled polygons and of (line, width in mm) strokes."""
        canvas = Image.new("L", (self.shape[1] * OVERSAMPLING, self.shape[0] * OVERSAMPLING))
        pen = ImageDraw.Draw(canvas)

        def path(points):
            return ((self.to_pixels(np.asarray(points, float)) + 0.5) * OVERSAMPLING).ravel().tolist()

        for polygon in polygons:
            pen.polygon(path(polygon), fill=255)
        for line, width in strokes:
            pen.line(path(line), fill=255, width=max(1, round(width / self.mm_per_pixel * OVERSAMPLING)), joint="curve")
        return ndimage.gaussian_filter(np.asarray(canvas.reduce(OVERSAMPLING)) / 255, blur)

    def solid(self, outline, radius, blur=1.0):
        """The thickness, up to 1, of a body whose edge is rounded with `radius` mm."""
        inside = self.paint([outline])
        depth = ndimage.distance_transform_edt(inside > 0.5) * self.mm_per_pixel / radius
        return ndimage.gaussian_filter(np.sqrt(1 - np.exp(-2 * depth)) * inside, blur)

    def texture(self, scale):
        noise = ndimage.gaussian_filter(self.random.normal(size=self.shape), scale)
        return noise / noise.std()


def curve(controls, closed=False, corners=()):
    """A Catmull-Rom spline through the control points, with a sharp turn at each of `corners`."""
    controls = np.asarray(controls, float)
    if closed:
        tangents = (np.roll(controls, -1, axis=0) - np.roll(controls, 1, axis=0)) / 2
    else:
        tangents = np.gradient(controls, axis=0)
    tangents[list(corners)] = 0
    order = np.arange(len(controls) + closed) % len(controls)
    spline = interpolate.CubicHermiteSpline(np.arange(len(order)), controls[order], tangents[order])
    return spline(np.linspace(0, len(order) - 1, (len(order) - 1) * STEPS + 1))


def ellipse(x, y, half_width, half_height):
    angles = np.linspace(0, 2 * np.pi, 48)
    return np.column_stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)])


def tube(cover):
    """A bone: denser at its cortex than in its marrow."""
    return cover * (1.75 - ndimage.gaussian_filter(cover, 1.8))


def radiograph(patient):
    """8-bit pixels, with scatter, photon noise and a film's response."""
    uniform = patient.random.uniform
    photons = np.exp(-patient.attenuation())
    photons += uniform(0.1, 0.3) * ndimage.gaussian_filter(photons, 40)
    dose = uniform(4_000, 20_000)
    density = -np.log(patient.random.poisson(photons * dose) / dose)
    density += np.linspace(-1, 1, patient.shape[1]) * uniform(-0.1, 0.1)
    grey = special.expit((density - uniform(1.3, 1.65)) * uniform(1.7, 2.4))
    picture = Image.fromarray((grey * 255).round().astype(np.uint8))
    ImageDraw.Draw(picture).text((8, 6), "SYNTHETIC", fill=235, font=ImageFont.load_default(12))
    return picture

"""The traced arteries, painted onto the source slices."""

import numpy as np
from scipy.spatial import KDTree

from ai_core.findings.analysis import Analysis, Status
from ai_core.geometry.arrays import Array, Points, Profile
from reporting.dicom.planes import Plane, SourcePlanes


def paint_segments(analysis: Analysis, planes: SourcePlanes) -> Array:
    """SCCT numbers for each of `planes.stack`: (planes, rows, columns).

    A graded segment is a round tube of the measured diameter, unbroken unless it is occluded. Any other is its
    centerline alone. Branches are painted first, so that a parent keeps the voxels that they share.
    """
    graded = [finding.segment for finding in analysis.segments if finding.status is Status.GRADED]
    unbroken = [finding.segment for finding in analysis.segments if finding.stenosis_percent != 100]
    labels = np.zeros((len(planes.stack), *planes.stack[0].size[::-1]), np.uint8)
    for reading in sorted(analysis.readings, key=lambda reading: -reading.vessel.spans[0].start):
        spans, points_mm = reading.vessel.spans, reading.vessel.centerline_mm
        numbers = np.zeros(len(points_mm), np.uint8)
        for span in spans:
            numbers[span.points] = span.segment
        radii_mm = np.where(np.isin(numbers, graded), reading.lumen_diameter_mm / 2, 0)
        heights_mm, nearest_point = points_mm @ planes.normal, KDTree(points_mm)
        for plane, height_mm, image in zip(planes.stack, planes.heights_mm, labels, strict=True):
            if (near := np.abs(heights_mm - height_mm) < radii_mm).any():
                pixels = _around(plane, points_mm[near], radii_mm[near])
                distances_mm, nearest = nearest_point.query(plane.to_lps(pixels))
                inside = distances_mm < radii_mm[nearest]  # by the nearest point, or its neighbours fill a stenosis
                image[pixels[inside, 1], pixels[inside, 0]] = numbers[nearest[inside]]
        for at in np.flatnonzero(np.isin(numbers, unbroken)):
            index = planes.index(points_mm[at])
            column, row = _on_image(planes.stack[index], planes.stack[index].to_pixels(points_mm[at : at + 1])).T
            labels[index, row, column] = numbers[at]
    return labels


def _around(plane: Plane, centres_mm: Points, radii_mm: Profile) -> Array:
    """The pixels of a square about each centre, each pixel once."""
    reach = np.ceil(radii_mm.max() / plane.spacing_mm.min()) + 1
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    column, row = _on_image(plane, (plane.to_pixels(centres_mm)[:, None] + offsets).reshape(-1, 2)).T
    return np.column_stack(np.divmod(np.unique(column * plane.size[1] + row), plane.size[1]))


def _on_image(plane: Plane, pixels: Array) -> Array:
    whole = np.floor(pixels + 0.5).astype(int)
    return whole[((whole >= 0) & (whole < plane.size)).all(axis=1)]

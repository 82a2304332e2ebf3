"""Which samples are not independent, and so must stay in one validation fold.

They are the samples of one polygon, those at one place, and near neighbours. The rule uses only the
places, and no pixel size, so that a raster and a table extracted from it give the same groups.
"""

import numpy as np

# Neighbours are nearer than this share of the spacing that evenly spread features would have.
# Random points then have under one neighbour each, far too few to chain together.
_SPACING_SHARE = 0.5
_LEAST_FEATURES = 200  # assumed for that spacing, or a few distant polygons would be neighbours
# Two dense areas far apart would each become one group. So neighbours must also lie within this
# many usual steps between places (a pixel, in polygons), and within a kilometre.
_MOST_STEPS, _MOST_METRES = 16, 1000.0
_COARSE_PIXELS = 8  # replaces that kilometre, if so many pixels are wider
_WIDEST_SHARE = 0.2  # of the extent: the most that a group spans, so a track is cut into stretches
_LEAST_BREADTH = 0.1  # of the extent, since the box of a track that runs due east has no area
_HARDLY_WIDER = 1.25  # even a large polygon may grow by this factor, to take in its edge
_GAP_STEPS = 8  # parts of a polygon that are this many steps apart count as separate polygons
# For large lakes and then small ones: the side of a region's square, and the distance within which
# stations stay together.
_REGION_METRES = ((100_000.0, 10_000.0), (10_000.0, 2000.0))
_LEAST_REGIONS = 30  # six to a fold
_MOST_PROBES = 5000  # enough for a median
_DECIMALS = 3  # of a metre: a file's rounding must not change a group


def independent_groups(
    places: np.ndarray, polygon: np.ndarray, spectra: np.ndarray, classes: np.ndarray | None = None
) -> np.ndarray:
    """(n,), equal for samples that stay in one fold.

    places: (n, 2) in metres. Where one is NaN, the very same spectrum counts as the same place
    classes: only neighbours of one class are joined, since only they flatter validation
    """
    known, places = ~np.isnan(places).any(axis=1), np.round(places, _DECIMALS)
    if classes is None:
        classes = np.zeros(len(places), int)
    _, polygon, sizes = np.unique(polygon, return_inverse=True, return_counts=True)
    groups = _joined(polygon, known, _numbered(places[known], classes[known]))
    # Only lone samples are joined by spectrum: in polygons, coarse pixel values recur by chance.
    alone = ~known & (sizes[polygon] == 1)
    groups = _joined(groups, alone, _numbered(spectra[alone], classes[alone]))
    if len(np.unique(groups[known])) > 1:
        groups = _joined(groups, known, _clumps(places[known], groups[known], classes[known]))
    return groups


def regions(places: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Stations' groups, joined within the largest squares that leave enough to validate on.

    Stations of one lake or bay have similar errors, even when many kilometres apart. A cluster of
    stations goes to the square of its centre, so that a square's edge does not split it.
    """
    known = ~np.isnan(places).any(axis=1)
    if not known.any():
        return groups
    located = np.round(places[known], _DECIMALS)
    for side, reach in _REGION_METRES:
        cluster = _numbered(_chained(located, reach))
        sums = np.column_stack([np.bincount(cluster, axis) for axis in located.T])
        centres = np.round(sums / np.bincount(cluster)[:, None], _DECIMALS)
        joined = _joined(groups, known, _numbered(centres[cluster] // side))
        if len(np.unique(joined[known])) >= _LEAST_REGIONS:
            return joined
    return groups


def separate_polygons(ids: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(n,), equal for pixels that share an id and lie together.

    An id may stand for several polygons: the parts of a dissolved layer, or polygons of two layers
    whose extracts were merged.
    """
    if np.isnan(places).any() or not len(ids):
        return ids
    places, pieces = np.round(places, _DECIMALS), np.zeros(len(ids), int)
    least_gap = _spread(places, 0)[0] / 2
    order = np.argsort(ids, kind="stable")
    starts = np.flatnonzero(np.diff(ids[order], prepend=-1))
    by_id = places[order]
    extents = np.maximum.reduceat(by_id, starts) - np.minimum.reduceat(by_id, starts)
    ends = np.append(starts[1:], len(ids))
    for index in np.flatnonzero(np.hypot(*extents.T) > least_gap):
        rows = order[starts[index] : ends[index]]
        gap = max(least_gap, _GAP_STEPS * _steps(places[rows])[1])
        pieces[rows] = _chained(places[rows], gap)
    return _numbered(ids, pieces)


def equal_rows(table: np.ndarray) -> list[np.ndarray]:
    """The indices of each set of equal rows, with the sets in the order of their values."""
    _, number, sizes = np.unique(table, return_inverse=True, return_counts=True, axis=0)
    return np.split(np.argsort(number.ravel(), kind="stable"), np.cumsum(sizes)[:-1])


def _chained(places: np.ndarray, reach: float) -> np.ndarray:
    """(n,), equal for places that steps of up to about `reach` lead between."""
    leader, links = _links(places, np.zeros(len(places), int), reach)
    return _components(*np.hstack([links.T, [leader, leader]]))[leader]


def _clumps(places: np.ndarray, groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Joins groups that are neighbours, the nearest first, while the result stays narrow."""
    from scipy.cluster.hierarchy import DisjointSet

    # Numbered by place, so that the order of the rows does not count.
    order = np.lexsort((classes, *places.T))
    _, first, group = np.unique(groups[order], return_index=True, return_inverse=True)
    places, classes, group = places[order], classes[order], np.argsort(np.argsort(first))[group]
    spacing, extent = _spread(places, len(first))
    finest, usual = _steps(places)
    farthest = max(_MOST_METRES, _COARSE_PIXELS * finest)
    reach = min(spacing, _MOST_STEPS * (usual or np.inf), farthest)
    if not reach:
        return groups
    leader, links = _links(places, classes, reach)
    links = np.vstack([np.column_stack([np.arange(len(places)), leader]), links])
    links = links[group[links[:, 0]] != group[links[:, 1]]]
    gaps = np.round(np.hypot(*(places[links[:, 0]] - places[links[:, 1]]).T), _DECIMALS)
    pairs = np.sort(group[links], axis=1)
    pairs = pairs[np.lexsort((*pairs.T, gaps))]

    low, high = np.full((len(first), 2), np.inf), np.full((len(first), 2), -np.inf)
    np.minimum.at(low, group, places)
    np.maximum.at(high, group, places)
    widest = np.maximum(_WIDEST_SHARE * extent, _HARDLY_WIDER * np.hypot(*(high - low).T))
    clumps = DisjointSet(range(len(first)))
    for pair in dict.fromkeys(map(tuple, pairs.tolist())):
        one, other = clumps[pair[0]], clumps[pair[1]]
        if one == other:
            continue
        corners = np.minimum(low[one], low[other]), np.maximum(high[one], high[other])
        room = max(widest[one], widest[other])
        if np.hypot(*(corners[1] - corners[0])) <= room:
            clumps.merge(one, other)
            root = clumps[one]
            widest[root] = room
            low[root], high[root] = corners
    return np.array([clumps[member] for member in range(len(first))])[group][np.argsort(order)]


def _spread(places: np.ndarray, features: int) -> tuple[float, float]:
    """The distance within which features are neighbours by their spacing, and the extent."""
    # Without the outermost, so that one mistyped position does not set the scale.
    width, height = np.ptp(np.percentile(places, [2, 98], axis=0, method="nearest"), axis=0)
    count, extent = max(features, _LEAST_FEATURES), float(np.hypot(width, height))
    area = max(width * height, _LEAST_BREADTH * extent**2)
    return _SPACING_SHARE * float(np.sqrt(area / count)), extent


def _steps(places: np.ndarray) -> tuple[float, float]:
    """The least distance between two places, and the usual one to the third nearest; else 0.

    The third, since two dates of a polygon may lie on grids a hair apart.
    """
    from scipy.spatial import KDTree

    distinct = places[np.unique(_numbered(places), return_index=True)[1]]
    probes = distinct[:: len(distinct) // _MOST_PROBES + 1]
    nearest, third = np.nan_to_num(KDTree(distinct).query(probes, [2, 4])[0].T, posinf=0)
    return float(nearest.min()), float(np.median(third))


def _links(places: np.ndarray, classes: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Each place's leader, and (any, 2) the leaders of one class that are within `reach`.

    A leader stands for a small square, so that dense places do not give a link for every pair.
    """
    from scipy.spatial import KDTree

    square = _numbered(np.floor((places - places.min(axis=0)) * (3 / reach) + 1e-6), classes)
    order = np.lexsort(places.T)
    leaders = order[np.unique(square[order], return_index=True)[1]]
    apart = np.column_stack([places[leaders], 2 * reach * classes[leaders]])
    pairs = KDTree(apart).query_pairs(reach * (1 + 1e-6), output_type="ndarray")
    return leaders[square], leaders[pairs]


def _numbered(*columns: np.ndarray) -> np.ndarray:
    """Equal for equal rows."""
    table = np.column_stack(columns)
    order, numbers = np.lexsort(table.T), np.zeros(len(table), int)
    numbers[order[1:]] = np.cumsum(np.any(table[order[1:]] != table[order[:-1]], axis=1))
    return numbers


def _joined(groups: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The groups after merging those that share a key. `keys` are of the rows in the mask."""
    nodes = groups.copy()
    nodes[rows] = groups.max(initial=0) + 1 + keys
    return _components(groups, nodes)[groups]


def _components(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each node's component, in the graph whose edges these are."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = max(first.max(initial=0), second.max(initial=0)) + 1
    edges = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(edges, directed=False)[1]

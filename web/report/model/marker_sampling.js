/** More markers would occlude the fault. */
const MAX_MARKERS = 300;
/** Larger regions are subsampled to about this size first, for speed. */
const MAX_CANDIDATES = 20_000;

/**
 * Selects up to `MAX_MARKERS` vertices of `region` by farthest-point sampling, starting from its first.
 * @param {Float32Array} positions
 * @param {Uint32Array} region
 */
export function sampleFarthestPoints(positions, region) {
  if (region.length <= MAX_MARKERS) return region;
  const stride = Math.ceil(region.length / MAX_CANDIDATES);
  const candidates = region.filter((_, index) => index % stride === 0);
  const minDistancesSq = new Float64Array(candidates.length).fill(Infinity);
  const samples = [];
  for (let next = 0; samples.length < MAX_MARKERS && minDistancesSq[next] > 0;) {
    const from = candidates[next] * 3;
    samples.push(candidates[next]);
    next = 0;
    for (let index = 0; index < candidates.length; index++) {
      const to = candidates[index] * 3;
      const distanceSq =
        (positions[to] - positions[from]) ** 2 +
        (positions[to + 1] - positions[from + 1]) ** 2 +
        (positions[to + 2] - positions[from + 2]) ** 2;
      minDistancesSq[index] = Math.min(minDistancesSq[index], distanceSq);
      if (minDistancesSq[index] > minDistancesSq[next]) next = index;
    }
  }
  return Uint32Array.from(samples);
}

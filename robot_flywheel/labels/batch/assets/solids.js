// Vectors, and solids as flat faces. A pose is x, y, z and a quaternion with w first.

const plus = (a, b) => a.map((value, axis) => value + b[axis]);
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = ([a, b, c], [d, e, f]) => [b * f - c * e, c * d - a * f, a * e - b * d];

function placed(point, [x, y, z, w, ...axis]) {
  const twice = cross(axis, point).map(value => 2 * value), turn = cross(axis, twice);
  return [x, y, z].map((start, at) => start + point[at] + w * twice[at] + turn[at]);
}

/** In its body's frame. Each face's corners run anticlockwise, seen from outside. */
function facesOf([kind, [x, y, z], pose]) {
  const SIDES = 16, quarter = [0, 1, 2, 3].map(step => step * Math.PI / 6);
  const around = kind === "box"
    ? [[1, 1], [-1, 1], [-1, -1], [1, -1]]
    : Array.from({ length: SIDES }, (_, side) => 2 * Math.PI * side / SIDES)
      .map(angle => [Math.cos(angle), Math.sin(angle)]);
  // Radius and height, from the middle upwards. Short faces are sorted by depth more truly.
  const upper = {
    ellipsoid: quarter.map(angle => [Math.cos(angle), z * Math.sin(angle)]),
    capsule: [[1, 0], ...quarter.map(angle => [Math.cos(angle), z + x * Math.sin(angle)])],
  }[kind] ?? [[1, 0], [1, z / 2], [1, z]];
  const rings = [...upper.slice(1).reverse().map(([radius, up]) => [radius, -up]), ...upper]
    .map(([radius, up]) => around.map(([a, b]) => placed([a * radius * x, b * radius * y, up], pose)));
  const sides = rings.slice(1).flatMap((above, level) => above.map((corner, side) => {
    const next = (side + 1) % above.length;
    return [rings[level][side], rings[level][next], above[next], corner];
  }));
  return [...sides, rings.at(-1), [...rings[0]].reverse()];
}

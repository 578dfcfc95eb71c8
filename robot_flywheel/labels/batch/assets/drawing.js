// An episode that was not filmed, drawn from its logged poses. Dragging turns the view.

const viewpoint = { around: 0.75, above: 0.35 };

/** The balls that the moving parts pass through, each as its middle and radius. */
function sweptBy({ solids, poses, marks }) {
  const SAMPLES = 12;
  const balls = solids.filter(solid => solid[3] !== null).flatMap(([, half, pose, body]) => {
    const own = poses.slice(7 * body, 7 * body + 7), last = own[0].values.length - 1;
    return Array.from({ length: SAMPLES + 1 }, (_, sample) => {
      const then = own.map(column => column.values[Math.round(sample * last / SAMPLES)]);
      return [placed(pose.slice(0, 3), then), Math.max(...half)];
    });
  });
  return [...balls, ...Object.values(marks).map(place => [place, 0])].filter(([middle]) => middle.every(Number.isFinite));
}

/** The middle and the length of what the balls cover, along a direction. */
function extentOf(balls, direction) {
  const ends = balls.flatMap(([middle, radius]) => [dot(middle, direction) - radius, dot(middle, direction) + radius]);
  return [(Math.max(...ends) + Math.min(...ends)) / 2, Math.max(...ends) - Math.min(...ends)];
}

class Drawn {
  constructor(drawing, swept, turned) {
    Object.assign(this, { drawing, swept, canvas: element("canvas", "") });
    Object.assign(this.canvas, { width: 960, height: 600 });
    this.floor = drawing.solids.find(([kind]) => kind === "plane")?.[2][2];
    this.solids = drawing.solids.filter(([kind]) => kind !== "plane")
      .map(solid => ({ faces: facesOf(solid), body: solid[3], colour: solid[4] }));
    let last;
    onDrag(this.canvas, event => {
      if (event.type === "pointermove") {
        viewpoint.around -= (event.clientX - last.clientX) / 150;
        viewpoint.above = clamp(viewpoint.above + (event.clientY - last.clientY) / 150, 0, 1.5);
        turned();
      }
      last = event;
    });
  }

  show(frame) {
    const pen = this.canvas.getContext("2d"), { around, above } = viewpoint;
    const toward = [Math.cos(around) * Math.cos(above), Math.sin(around) * Math.cos(above), Math.sin(above)];
    const right = [-Math.sin(around), Math.cos(around), 0], up = cross(toward, right);
    const [[x, wide], [y, high]] = [right, up].map(direction => extentOf(this.swept, direction));
    const { width, height } = this.canvas, scale = 0.82 * Math.min(width / wide, height / high);
    const onScreen = point => [width / 2 + scale * (dot(point, right) - x), height / 2 - scale * (dot(point, up) - y)];
    const outline = corners => corners.forEach((corner, at) => pen[at ? "lineTo" : "moveTo"](...onScreen(corner)));
    const faces = this.#faces(frame);
    pen.fillStyle = "#e9ecef";
    pen.fillRect(0, 0, width, height);
    if (this.floor !== undefined) this.#ground(pen, outline, faces, height / scale);
    for (const [name, place] of Object.entries(this.drawing.marks)) {
      const [left, top] = onScreen(place);
      Object.assign(pen, { strokeStyle: "#1c7045", fillStyle: "#1c7045", lineWidth: 4, font: "24px system-ui" });
      pen.beginPath();
      pen.ellipse(left, top, 30, 30 * Math.sin(above), 0, 0, 2 * Math.PI);
      pen.stroke();
      pen.fillText(name, left + 62, top + 8);
    }
    const seen = faces.filter(face => dot(face.normal, toward) > 0);
    for (const face of seen) face.depth = dot(face.corners.reduce(plus), toward) / face.corners.length;
    for (const { corners, normal, colour, fixed } of seen.sort((a, b) => a.depth - b.depth)) {
      const light = 0.62 + 0.3 * normal[2] + 0.3 * dot(normal, toward) - 0.14 * dot(normal, right);
      // What is fixed is translucent, so that a part inside or behind it stays in view.
      pen.fillStyle = `rgb(${colour.map(value => 255 * value * light).join(" ")} / ${fixed ? 0.45 : 1})`;
      Object.assign(pen, { strokeStyle: pen.fillStyle, lineWidth: 1 });
      pen.beginPath();
      outline(corners);
      pen.closePath();
      pen.fill();
      if (!fixed) pen.stroke();
    }
  }

  #faces(frame) {
    return this.solids.flatMap(({ faces, body, colour }) => {
      const fixed = body === null;
      const pose = fixed || this.drawing.poses.slice(7 * body, 7 * body + 7).map(column => column.at(frame));
      return faces.map(face => {
        const corners = fixed ? face : face.map(corner => placed(corner, pose));
        const out = cross(minus(corners[2], corners[0]), minus(corners[3], corners[1]));
        const length = Math.hypot(...out);
        return { corners, colour, fixed, normal: out.map(value => value / length) };
      });
    });
  }

  /** A grid and shadows, which show how high things are. */
  #ground(pen, outline, faces, size) {
    const [[x], [y]] = [[1, 0, 0], [0, 1, 0]].map(axis => extentOf(this.swept, axis));
    pen.beginPath();
    for (let offset = -2 * size; offset <= 2 * size; offset += size / 10) {
      outline([[x + offset, y - 2 * size, this.floor], [x + offset, y + 2 * size, this.floor]]);
      outline([[x - 2 * size, y + offset, this.floor], [x + 2 * size, y + offset, this.floor]]);
    }
    Object.assign(pen, { strokeStyle: "#d6dadf", fillStyle: "#0002", lineWidth: 1.5 });
    pen.stroke();
    pen.beginPath();
    for (const { corners, normal } of faces) {
      if (normal[2] > 0.01) outline(corners.map(([a, b]) => [a, b, this.floor]));
    }
    pen.fill();
  }
}

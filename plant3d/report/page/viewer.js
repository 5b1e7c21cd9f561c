// The chosen plant in 3D, with its midribs, its soil line and, if asked, its neighbours.
const leafColour = (leaf, light = 42) => `hsl(${(100 + 137.508 * leaf) % 360} 68% ${light}%)`; // the golden angle never repeats

// Points in metres from records of five bytes: ten bits an axis; the organ, and 128 if added.
function unpack(encoded, { middle, side }) {
  const bytes = new DataView(Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 5 }, (_, index) => {
    const [bits, label] = [bytes.getUint32(5 * index, true), bytes.getUint8(5 * index + 4)];
    const [x, y, z] = middle.map((from, axis) => from + side * (((bits >> (10 * axis)) & 1023) / 1023 - 0.5));
    return { x, y, z, organ: label & 127, added: label > 127 };
  });
}

function widestBearing(points) {
  const mean = (value) => points.reduce((sum, point) => sum + value(point), 0) / points.length;
  const [x, y] = [mean((p) => p.x), mean((p) => p.y)];
  return Math.atan2(2 * mean((p) => (p.x - x) * (p.y - y)), mean((p) => (p.x - x) ** 2 - (p.y - y) ** 2)) / 2;
}

function startViewer(clouds) {
  const canvas = byId("view");
  const view = { cloud: null, points: [], midribs: [], others: [], turn: 0, tilt: 0.15, seen: [] };

  const lens = new Lens(canvas, (pen, width, height) => {
    if (!view.cloud) return;
    const { middle, side, soil, metres } = view.cloud;
    const scale = (0.92 * Math.min(width / 1.25, height) * lens.zoom) / side;
    const [cos, sin, level, steep] = [Math.cos(view.turn), Math.sin(view.turn), Math.cos(view.tilt), Math.sin(view.tilt)];
    const at = (point) => {
      const [x, y, z] = [point.x - middle[0], point.y - middle[1], point.z - middle[2]];
      const away = x * sin + y * cos;
      return [width / 2 + lens.x + scale * (x * cos - y * sin), height / 2 + lens.y - scale * (z * level + away * steep), away * level - z * steep, point];
    };
    if (soil !== null) {
      const around = Array.from({ length: 49 }, (_, step) => (step * Math.PI) / 24);
      trace(pen, around.map((turn) => at({ x: middle[0] + 0.3 * side * Math.cos(turn), y: middle[1] + 0.3 * side * Math.sin(turn), z: soil })));
      Object.assign(pen, { strokeStyle: "#8b5e34", fillStyle: "#8b5e3422", lineWidth: 1.5 });
      pen.fill();
      pen.stroke();
    }
    const size = clamp((0.45 * scale * side) / Math.sqrt(view.points.length) / 1.3, 1.5, 7);
    const [showAdded, byOrigin] = [byId("show-added").checked, byId("by-origin").checked];
    const colour = ({ organ, added }) => {
      if (state.leaf !== null && organ !== state.leaf) return "#d3d9df";
      return byOrigin ? (added ? data.colours.added : data.colours.measured) : organ ? leafColour(organ) : data.colours.stem;
    };
    pen.fillStyle = "#b8c2cc88";
    for (const [x, y] of byId("show-neighbours").checked ? view.others.map(at) : []) pen.fillRect(x, y, size, size);
    view.seen = view.points.filter((point) => showAdded || !point.added).map(at);
    const front = ([, , depth, point]) => depth - 1e6 * (point.organ === state.leaf);
    for (const [x, y, , point] of view.seen.sort((a, b) => front(b) - front(a))) {
      pen.fillStyle = colour(point);
      pen.fillRect(x - size / 2, y - size / 2, size, size);
    }
    for (const [leaf, line] of view.midribs) {
      if (state.leaf !== null && leaf !== state.leaf) continue;
      const places = line.map(at);
      Object.assign(pen, { strokeStyle: leafColour(leaf, 18), fillStyle: "#1f2933", lineWidth: leaf === state.leaf ? 2.5 : 1.2 });
      trace(pen, places);
      pen.stroke();
      pen.fillText(leaf, places.at(-1)[0] + 4, places.at(-1)[1] - 3);
    }
    if (metres) drawScaleBar(pen, scale, height);
  });

  const reset = () => {
    Object.assign(view, { turn: data.pictures || !view.points.length ? 0 : -widestBearing(view.points), tilt: 0.15 });
    lens.set();
  };
  const drag = (dx, dy, panning) => {
    if (!panning) Object.assign(view, { turn: view.turn + dx / 120, tilt: clamp(view.tilt + dy / 120, -Math.PI / 2, Math.PI / 2) });
    lens.move(dx * panning, dy * panning);
  };
  listen(canvas, {
    drag,
    reset,
    zoom: (...by) => lens.magnify(...by),
    arrow: (dx, dy, shift) => drag(20 * dx, 20 * dy, shift),
    pick: (x, y) => {
      const hit = nearest(view.seen, (seen) => Math.hypot(seen[0] - x, seen[1] - y));
      choose(state.row, (hit && Math.hypot(hit[0] - x, hit[1] - y) < 12 && hit[3].organ) || null);
    },
  });
  byId("view-reset").onclick = reset;
  for (const id of ["show-added", "by-origin", "show-neighbours"]) byId(id).onchange = () => lens.draw();
  for (const id of ["show-added", "by-origin"]) byId(id).parentElement.hidden = !data.leaves;
  byId("show-neighbours").parentElement.hidden = !data.map?.unit;

  listeners.push(() => {
    if (view.cloud === clouds[state.row]) return lens.draw();
    const cloud = (view.cloud = clouds[state.row]);
    const away = (other) => Math.hypot(other.middle[0] - cloud.middle[0], other.middle[1] - cloud.middle[1]);
    const near = data.map?.unit ? clouds.filter((other) => other !== cloud && away(other) < 0.7 * cloud.side) : [];
    view.others = near.sort((a, b) => away(a) - away(b)).slice(0, 8).flatMap((other) => unpack(other.points, other));
    view.points = cloud ? unpack(cloud.points, cloud) : [];
    view.midribs = Map.groupBy(cloud ? unpack(cloud.midribs, cloud) : [], (point) => point.organ);
    reset();
  });
  return { view, lens };
}

const { columns, data: plants } = data.plants;
const column = (name) => columnOf(data.plants, name);
const names = column("plant");

// The map

function mapPlaces() {
  const across = Math.ceil(Math.sqrt((plants.length * 4) / 3));
  const xs = data.plots ? column("x") : plants.map((_, index) => index % across);
  const ys = data.plots ? column("y") : plants.map((_, index) => -Math.floor(index / across));
  const [[left, right], [bottom, top]] = [range(xs), range(ys)];
  const scale = Math.min(570 / (right - left || 1e-9), 400 / (top - bottom || 1e-9));
  const places = xs.map((x, i) => [320 + (x - (left + right) / 2) * scale, 230 - (ys[i] - (bottom + top) / 2) * scale]);
  const gaps = places.slice(1).map(([x, y], i) => Math.hypot(x - places[i][0], y - places[i][1])).sort((a, b) => a - b);
  const extent = `x ${left.toFixed(1)} to ${right.toFixed(1)}, y ${bottom.toFixed(1)} to ${top.toFixed(1)}`;
  return { places, extent, radius: Math.max(1.5, Math.min(20, 0.4 * (gaps[gaps.length >> 1] ?? 99))) };
}

function drawMap() {
  const { places, extent, radius } = mapPlaces();
  if (data.plots) add(byId("map"), "text", extent, { x: 10, y: 470, fill: "#52606d", "font-size": 12 });
  else byId("map-title").textContent = "Plants in file order";
  return places.map(([cx, cy]) => {
    const dot = add(byId("map"), "circle", "", { cx, cy, r: radius });
    add(dot, "title");
    return dot;
  });
}

// The 3D view

const view = { points: [], side: 1, turn: 0, tilt: 0.15, zoom: 1 };

function unpack(encoded) {
  const bytes = new DataView(Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 5 }, (_, index) => {
    const [bits, label] = [bytes.getUint32(5 * index, true), bytes.getUint8(5 * index + 4)];
    const [x, y, z] = [0, 10, 20].map((shift) => ((bits >> shift) & 1023) / 1023 - 0.5);
    return { x, y, z, organ: label & 127, added: label > 127 };
  });
}

function widestBearing(points) {
  const mean = (value) => points.reduce((sum, point) => sum + value(point), 0) / points.length;
  const [x, y] = [mean((p) => p.x), mean((p) => p.y)];
  return Math.atan2(2 * mean((p) => (p.x - x) * (p.y - y)), mean((p) => (p.x - x) ** 2 - (p.y - y) ** 2)) / 2;
}

function drawPlant() {
  const canvas = byId("view");
  const pen = canvas.getContext("2d");
  const { measured, added, stem, leaves } = data.colours;
  const byOrgan = byId("paint").value === "organ";
  const scale = 0.9 * canvas.height * view.zoom;
  const size = Math.max(2.5, 190 / Math.sqrt(view.points.length)) * Math.sqrt(view.zoom);
  const [cos, sin, level, steep] = [Math.cos(view.turn), Math.sin(view.turn), Math.cos(view.tilt), Math.sin(view.tilt)];
  const seen = view.points.filter((point) => byId("show-added").checked || !point.added).map((point) => {
    const away = point.x * sin + point.y * cos;
    return { point, right: point.x * cos - point.y * sin, up: point.z * level + away * steep, depth: away * level - point.z * steep };
  });
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const { point, right, up } of seen.sort((a, b) => b.depth - a.depth)) {
    const ofOrgan = point.organ ? leaves[(point.organ - 1) % leaves.length] : stem;
    pen.fillStyle = byOrgan ? ofOrgan : point.added ? added : measured;
    pen.fillRect(canvas.width / 2 + right * scale, canvas.height / 2 - up * scale, size, size);
  }
  const bar = view.side / view.zoom > 1.2 ? 0.5 : view.side / view.zoom > 0.3 ? 0.1 : 0.02;
  pen.fillStyle = "#52606d";
  pen.font = "18px system-ui, sans-serif";
  pen.fillRect(20, canvas.height - 20, (bar / view.side) * scale, 3);
  pen.fillText(`${bar * 100} cm`, 20, canvas.height - 28);
  byId("view-key").textContent = byOrgan ? "Grey: stem. A colour a leaf." : "Green: measured. Orange: added.";
}

function turnPlant(right, down) {
  view.turn += right / 120;
  view.tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, view.tilt + down / 120));
  drawPlant();
}

function choose(index) {
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  dots[index].classList.add("chosen");
  lines[index].classList.add("chosen");
  byId("plant-title").textContent = `Plant ${names[index]}`;
  byId("leaves-title").textContent = `Leaves of plant ${names[index]}, from the lowest`;
  fillTable(byId("leaves"), data.leafColumns, data.leaves[index]);
  Object.assign(view, { points: unpack(data.clouds[index][0]), side: data.clouds[index][1] });
  view.turn = -widestBearing(view.points);
  drawPlant();
}

// Start

if (data.plots) fillTable(byId("plots"), data.plots.columns, data.plots.data);
else byId("plots-section").remove();

const dots = drawMap();
const lines = fillTable(byId("plants"), columns, plants, ["x", "y", "number"]);
for (const elements of [dots, lines]) elements.forEach((element, index) => (element.onclick = () => choose(index)));
byId("paint").onchange = byId("show-added").onchange = drawPlant;
byId("view").onpointerdown = (event) => event.target.setPointerCapture(event.pointerId);
byId("view").onpointermove = (event) => event.buttons && turnPlant(event.movementX, event.movementY);
byId("view").onkeydown = (event) => {
  const step = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
  if (step) {
    event.preventDefault();
    turnPlant(...step);
  }
};
byId("view").onwheel = (event) => {
  event.preventDefault();
  view.zoom = Math.max(0.5, Math.min(8, view.zoom * Math.exp(-event.deltaY / 600)));
  drawPlant();
};
offerTraits(dots, data.plants, "plant", "leaf_area_m2");
choose(0);

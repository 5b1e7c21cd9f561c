"use strict";
// Names come from users' files, so everything is set as text, never as HTML.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { columns, data: plants } = data.plants;
const column = (name) => plants.map((row) => row[columns.indexOf(name)]);
const names = column("plant");

// A column's heading and decimals.
const FORMATS = new Map(Object.entries({
  plant: ["Plant"], plot: ["Plot"], date: ["Date"], leaf: ["Leaf"],
  height_m: ["Height (m)", 2], stem_diameter_m: ["Stem diameter (m)", 3], leaf_count: ["Leaves", 1],
  leaf_area_m2: ["Leaf area (m²)", 3], measured_leaf_area_m2: ["Measured area (m²)", 3],
  synthetic_share: ["Added share", 2], length_m: ["Length (m)", 3], width_m: ["Width (m)", 3],
  area_m2: ["Area (m²)", 4], angle_deg: ["Angle (°)", 0], azimuth_deg: ["Azimuth (°)", 0],
  base_height_m: ["Base height (m)", 2], plant_count: ["Plants"], ground_area_m2: ["Ground (m²)", 2],
  scanned_share: ["Scanned share", 2], lai: ["LAI", 2],
}));
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const heading = (name) => FORMATS.get(name)?.[0] ?? name;

function format(name, value) {
  const decimals = FORMATS.get(name)?.[1];
  if (value === null) return "–";
  if (decimals === undefined || (name === "leaf_count" && Number.isInteger(value))) return String(value);
  return value.toFixed(decimals);
}

function add(parent, tag, text = "", attributes = {}) {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function range(values) {
  const known = values.filter((value) => value !== null).sort((a, b) => a - b);
  return [known[0] ?? null, known.at(-1) ?? null];
}

// Tables

function fillTable(table, allColumns, rows, hidden = []) {
  table.replaceChildren();
  const shown = [...allColumns.entries()].filter(([, name]) => !hidden.includes(name));
  const head = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");
  const lines = rows.map((row) => {
    const line = add(body, "tr");
    for (const [index, name] of shown) add(line, "td", format(name, row[index]));
    return line;
  });
  const text = new Intl.Collator(undefined, { numeric: true });
  for (const [index, name] of shown) {
    const cell = add(head, "th");
    add(cell, "button", heading(name));
    cell.onclick = () => {
      const sign = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of head.children) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const order = [...rows.keys()].sort((one, other) => {
        const [a, b] = [rows[one][index], rows[other][index]];
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (typeof a === "number" && typeof b === "number" ? a - b : text.compare(a, b));
      });
      for (const row of order) body.append(lines[row]);
    };
  }
  return lines;
}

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

function rampColour(share) {
  const place = share * (RAMP.length - 1);
  const step = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[step].map((from, i) => Math.round(from + (RAMP[step + 1][i] - from) * (place - step)))})`;
}

function colourMap() {
  const trait = byId("trait").value;
  const values = column(trait);
  const [low, high] = range(values);
  values.forEach((value, index) => {
    dots[index].setAttribute("fill", value === null ? "#cbd2d9" : rampColour(high > low ? (value - low) / (high - low) : 0.5));
    dots[index].firstElementChild.textContent = `${names[index]}: ${format(trait, value)}`;
  });
  byId("low").textContent = format(trait, low);
  byId("high").textContent = format(trait, high);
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

byId("title").textContent = data.title;
for (const note of data.notes) add(byId("notes"), "p", note);
for (const trait of data.traits) add(byId("trait"), "option", heading(trait), { value: trait });
byId("trait").value = "leaf_area_m2";
byId("ramp").style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
if (data.plots) fillTable(byId("plots"), data.plots.columns, data.plots.data);
else byId("plots-section").remove();

const dots = drawMap();
const lines = fillTable(byId("plants"), columns, plants, ["x", "y", "number"]);
for (const elements of [dots, lines]) elements.forEach((element, index) => (element.onclick = () => choose(index)));
byId("trait").onchange = colourMap;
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
colourMap();
choose(0);

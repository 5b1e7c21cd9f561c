"use strict";
// Names come from users' files, so everything is set as text, never as HTML.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const columnOf = (table, name) => table.data.map((row) => row[table.columns.indexOf(name)]);

// A column's heading and decimals.
const FORMATS = new Map(Object.entries({
  plant: ["Plant"], plot: ["Plot"], date: ["Date"], leaf: ["Leaf"],
  height_m: ["Height (m)", 2], stem_diameter_m: ["Stem diameter (m)", 3], leaf_count: ["Leaves", 1],
  leaf_area_m2: ["Leaf area (m²)", 3], measured_leaf_area_m2: ["Measured area (m²)", 3],
  synthetic_share: ["Added share", 2], length_m: ["Length (m)", 3], width_m: ["Width (m)", 3],
  area_m2: ["Area (m²)", 4], angle_deg: ["Angle (°)", 0], azimuth_deg: ["Azimuth (°)", 0],
  base_height_m: ["Base height (m)", 2], plant_count: ["Plants"], ground_area_m2: ["Ground (m²)", 2],
  scanned_share: ["Scanned share", 2], lai: ["LAI", 2], lai_low: ["Low", 2], lai_high: ["High", 2],
  tree: ["Tree"], tree_count: ["Trees"], crown_area_m2: ["Crown area (m²)", 2], cover: ["Cover", 2],
  crown_volume_m3: ["Crown volume (m³)", 2], outside_range: ["Outside range"], field_lai: ["Reading", 2],
  reading: ["Reading"], name: ["Name"], status: ["Status"], distance_m: ["Distance (m)", 2],
  image: ["Photo"], time: ["Time"], days_after_sowing: ["Days after sowing", 1], degree_days: ["Degree days", 0],
  unfolded_leaves: ["Unfolded leaves"], folded_leaves: ["Folded leaves"], ears: ["Ears"], zadoks: ["Zadoks"],
  stage: ["Stage"], not_before: ["After"], not_after: ["By"],
}));
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const heading = (name) => FORMATS.get(name)?.[0] ?? name;

function format(name, value) {
  const decimals = FORMATS.get(name)?.[1];
  if (value === null) return "–";
  if (typeof value === "boolean") return value ? "yes" : "";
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

// Maps and charts

function rampColour(share) {
  const place = share * (RAMP.length - 1);
  const step = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[step].map((from, i) => Math.round(from + (RAMP[step + 1][i] - from) * (place - step)))})`;
}

// Lets the reader colour the shapes, one for each row of the table, by any trait.
function offerTraits(shapes, table, key, first = data.traits[0]) {
  for (const trait of data.traits) add(byId("trait"), "option", heading(trait), { value: trait });
  byId("trait").value = first;
  byId("ramp").style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  byId("trait").onchange = () => {
    const trait = byId("trait").value;
    const [names, values] = [columnOf(table, key), columnOf(table, trait)];
    const [low, high] = range(values);
    values.forEach((value, index) => {
      shapes[index].setAttribute("fill", value === null ? "#cbd2d9" : rampColour(high > low ? (value - low) / (high - low) : 0.5));
      shapes[index].firstElementChild.textContent = `${names[index]}: ${format(trait, value)}`;
    });
    byId("low").textContent = format(trait, low);
    byId("high").textContent = format(trait, high);
  };
  byId("trait").onchange();
}

// Draws a grid that spans both ranges, and returns the function that places a pair of values on it.
function drawAxes(svg, across, up, acrossLabel, upLabel) {
  const { width, height } = svg.viewBox.baseVal;
  const share = (value, [low, high]) => (high > low ? (value - low) / (high - low) : 0.5);
  const place = (x, y) => [60 + (width - 75) * share(x, across), height - 50 - (height - 62) * share(y, up)];
  const ticks = ([low, high]) => {
    const rough = (high - low || 1) / 7;
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(6));
  };
  const label = (text, x, y, more = {}) => add(svg, "text", text, { x, y, fill: "#52606d", "text-anchor": "middle", ...more });
  for (const tick of ticks(across)) {
    const [x] = place(tick, 0);
    add(svg, "path", "", { d: `M${x} 6V${height - 42}`, stroke: "#e4e7eb" });
    label(tick, x, height - 26);
  }
  for (const tick of ticks(up)) {
    const [, y] = place(0, tick);
    add(svg, "path", "", { d: `M52 ${y}H${width - 8}`, stroke: "#e4e7eb" });
    label(tick, 46, y + 4, { "text-anchor": "end" });
  }
  label(acrossLabel, width / 2, height - 6);
  label(upLabel, -height / 2 + 20, 12, { transform: "rotate(-90)" });
  return place;
}

byId("title").textContent = data.title;
for (const note of data.notes) add(byId("notes"), "p", note);


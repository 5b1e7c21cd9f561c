const map = byId("map");
const column = (name) => columnOf(data.trees, name);
const MOST_ROWS = 1000; // a browser takes many seconds to lay out more

function drawMap() {
  const [width, height] = data.size;
  map.setAttribute("viewBox", `0 0 ${width} ${height}`);
  if (data.picture) add(map, "image", "", { href: data.picture, width, height, preserveAspectRatio: "none" });
  const [read, outside] = [column("field_lai"), column("outside_range")];
  if (data.validation) byId("map-key").textContent = "White outlines have a reading; dashed ones are outside the range.";
  return data.outlines.map((points, index) => {
    const marks = [typeof read[index] === "number" && "read", outside[index] && "outside"].filter(Boolean);
    const crown = add(map, "polygon", "", { points: points.join(" "), class: marks.join(" ") });
    add(crown, "title");
    return crown;
  });
}

function zoom(event) {
  event.preventDefault();
  const box = map.viewBox.baseVal;
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  const factor = Math.min(Math.exp(event.deltaY / 400), data.size[0] / box.width);
  const [width, height] = [box.width * factor, box.height * factor];
  const x = Math.max(0, Math.min(at.x - (at.x - box.x) * factor, data.size[0] - width));
  const y = Math.max(0, Math.min(at.y - (at.y - box.y) * factor, data.size[1] - height));
  map.setAttribute("viewBox", [x, y, width, height].join(" "));
}

function drawValidation() {
  const [names, readings, estimates] = ["tree", "reading", "lai"].map((name) => columnOf(data.validation, name));
  const limits = range([...readings, ...estimates]);
  const place = drawAxes(byId("validation"), limits, limits, "Field reading", "Cross-validated LAI");
  const diagonal = limits.flatMap((value) => place(value, value)).join(" ");
  add(byId("validation"), "polyline", "", { points: diagonal, stroke: "#6b7280" });
  names.forEach((name, index) => {
    const [cx, cy] = place(readings[index], estimates[index]);
    add(add(byId("validation"), "circle", "", { cx, cy, r: 4, fill: "#1b6b45" }), "title", name);
  });
}

let firstRow = null;
let lines = [];

function showRows(index) {
  const start = index - (index % MOST_ROWS);
  if (start === firstRow) return;
  firstRow = start;
  lines = fillTable(byId("trees"), data.trees.columns, data.trees.data.slice(start, start + MOST_ROWS), ["x", "y"]);
  lines.forEach((line, row) => (line.onclick = () => choose(start + row)));
  if (lines.length < crowns.length) {
    const rows = `Rows ${start + 1} to ${start + lines.length} of ${crowns.length}`;
    add(byId("trees"), "caption", `${rows}. Click a crown for its part of the table.`);
  }
}

function choose(index) {
  showRows(index);
  for (const chosen of document.querySelectorAll(".chosen")) chosen.classList.remove("chosen");
  const line = lines[index - firstRow];
  for (const element of [crowns[index], line]) element.classList.add("chosen");
  return line;
}

const crowns = drawMap();
crowns.forEach((crown, index) => (crown.onclick = () => choose(index).scrollIntoView({ block: "nearest" })));
map.addEventListener("wheel", zoom, { passive: false });
offerTraits(crowns, data.trees, "tree");
showRows(0);
if (data.validation) drawValidation();
else for (const element of [byId("validation-section"), byId("matches-section")]) element.remove();
if (data.matches) fillTable(byId("matches"), data.matches.columns, data.matches.data, ["x", "y"]);
if (data.plots) fillTable(byId("plots"), data.plots.columns, data.plots.data);
else byId("plots-section").remove();

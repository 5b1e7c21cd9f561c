const { columns, data: plants } = data.plants;
const column = (name) => columnOf(data.plants, name);
const names = column("plant");

// The map

function mapPlaces() {
  const across = Math.ceil(Math.sqrt((plants.length * 4) / 3));
  const xs = data.places?.[0] ?? plants.map((_, index) => index % across);
  const ys = data.places?.[1] ?? plants.map((_, index) => -Math.floor(index / across));
  const [[left, right], [bottom, top]] = [range(xs), range(ys)];
  const scale = Math.min(570 / (right - left || 1e-9), 400 / (top - bottom || 1e-9));
  const places = xs.map((x, i) => [320 + (x - (left + right) / 2) * scale, 230 - (ys[i] - (bottom + top) / 2) * scale]);
  const gaps = places.slice(1).map(([x, y], i) => Math.hypot(x - places[i][0], y - places[i][1])).sort((a, b) => a - b);
  const extent = `${(right - left).toFixed(1)} m by ${(top - bottom).toFixed(1)} m`;
  return { places, extent, radius: Math.max(1.5, Math.min(20, 0.4 * (gaps[gaps.length >> 1] ?? 99))) };
}

function drawMap() {
  const { places, extent, radius } = mapPlaces();
  if (data.places) add(byId("map"), "text", extent, { x: 10, y: 470, fill: "#52606d", "font-size": 12 });
  else byId("map-title").textContent = "Plants in file order";
  return places.map(([cx, cy]) => {
    const dot = add(byId("map"), "circle", "", { cx, cy, r: radius });
    add(dot, "title");
    return dot;
  });
}

// The 3D view

function repaint() {
  Object.assign(view, { byOrgan: byId("paint").value === "organ", showAdded: byId("show-added").checked });
  byId("view-key").textContent = view.byOrgan ? "Grey: stem. A colour a leaf." : "Green: measured. Orange: added.";
  drawPlant();
}

function choose(index) {
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  dots[index].classList.add("chosen");
  lines[index].classList.add("chosen");
  byId("plant-title").textContent = `Plant ${names[index]}`;
  byId("leaves-title").textContent = `Leaves of plant ${names[index]}, from the lowest`;
  fillTable(byId("leaves"), data.leafColumns, data.leaves[index]);
  showCloud(...data.clouds[index]);
}

// Start

if (data.plots) fillTable(byId("plots"), data.plots.columns, data.plots.data);
else byId("plots-section").remove();

const dots = drawMap();
const lines = fillTable(byId("plants"), columns, plants, ["x", "y", "z", "number"]);
for (const elements of [dots, lines]) elements.forEach((element, index) => (element.onclick = () => choose(index)));
byId("paint").onchange = byId("show-added").onchange = repaint;
repaint();
offerTraits(dots, data.plants, "plant", "leaf_area_m2");
choose(0);

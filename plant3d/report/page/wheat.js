const column = (name) => columnOf(data.photos, name);
const [plants, days] = [column("plant"), column("day")];
const median = (values) => values.sort((a, b) => a - b)[(values.length - 1) >> 1];

function drawGrowth() {
  const [svg, trait] = [byId("growth"), byId("trait").value];
  const values = column(trait);
  svg.replaceChildren();
  const place = drawAxes(svg, range(days), range(values), data.days[0], heading(trait));
  const known = [...values.keys()].filter((row) => values[row] !== null && days[row] !== null);
  [...Map.groupBy(known, (row) => plants[row])].forEach(([plant, rows], number) => {
    const colour = data.colours.leaves[number % data.colours.leaves.length];
    const visits = [...Map.groupBy(rows, (row) => Math.floor(days[row])).values()];
    const points = visits.map((visit) => place(...[days, values].map((of) => median(visit.map((row) => of[row])))));
    add(add(svg, "polyline", "", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 2 }), "title", plant);
    for (const row of rows) {
      const [cx, cy] = place(days[row], values[row]);
      const dot = add(svg, "circle", "", { cx, cy, r: 3, fill: colour, "fill-opacity": 0.4 });
      add(dot, "title", column("image")[row]);
      dot.onclick = () => choose(row);
    }
  });
}

function choose(row) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  lines[row].classList.add("chosen");
  const [picture, points, side] = data.pictures[row];
  byId("photo").src = picture;
  byId("photo-title").textContent = column("image")[row] ?? "Generated image";
  showCloud(points, column("height_m")[row] === null ? null : side, 0);
}

const lines = fillTable(byId("photos"), data.photos.columns, data.photos.data, ["x", "y", "day", "description"]);
lines.forEach((line, row) => (line.onclick = () => choose(row)));
if (!data.stages) byId("photo-key").remove();
if (data.stages?.data.length) fillTable(byId("stages"), data.stages.columns, data.stages.data);
else byId("stages-section").remove();
if (days.some((day) => typeof day === "number")) {
  for (const trait of data.traits) add(byId("trait"), "option", heading(trait), { value: trait });
  byId("trait").onchange = drawGrowth;
  drawGrowth();
} else byId("growth-section").remove();
choose(Math.max(0, column("leaf_count").indexOf(range(column("leaf_count"))[1])));

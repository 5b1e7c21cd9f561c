// Plants as dots, or crowns as outlines, with plots, and marks for what is missing or was left out.
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function rampColour(share) {
  const place = share * (RAMP.length - 1);
  const step = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[step].map((from, i) => Math.round(from + (RAMP[step + 1][i] - from) * (place - step)))})`;
}

function startMap({ places, outlines, radius, box, picture, plots, marks, unit }) {
  const canvas = byId("map");
  const [left, bottom, right, top] = box;
  const image = picture && Object.assign(new Image(), { src: picture, onload: () => lens.draw() });
  const flags = columnOf(data.rows, "flags");
  let colours = [];
  const scale = () => 0.94 * lens.zoom * Math.min(canvas.clientWidth / (right - left), canvas.clientHeight / (top - bottom));

  function projector() {
    const [k, x0, y0] = [scale(), canvas.clientWidth / 2 + lens.x, canvas.clientHeight / 2 + lens.y];
    return ([x, y]) => [x0 + k * (x - (left + right) / 2), y0 - k * (y - (bottom + top) / 2)];
  }

  const lens = new Lens(canvas, (pen, width, height) => {
    const [at, size] = [projector(), clamp(radius * scale(), 1.2, outlines ? Infinity : 14)];
    const shape = (row) => {
      if (outlines && size > 2.5) return trace(pen, outlines[row].map(at)), pen.closePath();
      pen.beginPath();
      pen.arc(...at(places[row]), size, 0, 7);
    };
    const label = (text, x, y) => {
      Object.assign(pen, { strokeStyle: "white", lineWidth: 3, fillStyle: "#1f2933" });
      pen.strokeText(text, x, y);
      pen.fillText(text, x, y);
    };
    if (image?.complete) pen.drawImage(image, ...at([left, top]), (right - left) * scale(), (top - bottom) * scale());
    Object.assign(pen, { strokeStyle: "#f08a24", lineWidth: Math.min(2, size / 2) });
    places.forEach((place, row) => {
      const [x, y] = at(place);
      if (x < -4 * size || y < -4 * size || x > width + 4 * size || y > height + 4 * size) return;
      Object.assign(pen, { globalAlpha: state.shown[row] ? 0.9 : 0.12, fillStyle: colours[row] });
      shape(row);
      pen.fill();
      if (flags[row]) pen.stroke();
    });
    pen.globalAlpha = 1;
    for (const [outline, name] of plots) {
      const corners = outline.map(at);
      const [[west, east], [north, south]] = [0, 1].map((axis) => range(corners.map((corner) => corner[axis])));
      Object.assign(pen, { strokeStyle: "#7b8794", lineWidth: 1 });
      trace(pen, corners);
      pen.stroke();
      const upright = south - north > east - west;
      if (pen.measureText(name).width > Math.max(east - west, south - north) || Math.min(east - west, south - north) < 13) continue;
      pen.save();
      pen.translate(west + 3 + 9 * upright, upright ? south - 3 : north + 12);
      pen.rotate((-Math.PI / 2) * upright);
      label(name, 0, 0);
      pen.restore();
    }
    for (const [place, symbol, name] of marks) {
      const [x, y] = at(place);
      label(symbol + (marks.length < 30 || lens.zoom > 3 ? ` ${name}` : ""), x - 4, y + 4);
    }
    if (state.row !== null) {
      Object.assign(pen, { strokeStyle: CHOSEN, lineWidth: 3 });
      if (size > 2.5) shape(state.row);
      else pen.beginPath(), pen.arc(...at(places[state.row]), 7, 0, 7);
      pen.stroke();
    }
    if (unit) drawScaleBar(pen, scale() * unit, height);
  });

  const shownRows = () => [...places.keys()].filter((row) => state.shown[row]);
  const pickBy = (distance) => {
    const row = nearest(shownRows(), distance);
    if (row !== null) choose(row);
  };
  listen(canvas, {
    drag: (dx, dy) => lens.move(dx, dy),
    zoom: (...by) => lens.magnify(...by),
    reset: () => lens.set(),
    pick: (x, y) => {
      const at = projector();
      pickBy((row) => Math.hypot(at(places[row])[0] - x, at(places[row])[1] - y));
    },
    arrow: (dx, dy, shift) => {
      if (shift) return lens.move(-40 * dx, -40 * dy);
      pickBy((row) => {
        const [x, y] = [0, 1].map((axis) => places[row][axis] - places[state.row][axis]);
        const [ahead, aside] = [x * dx - y * dy, Math.abs(x * dy + y * dx)];
        return ahead > aside / 2 ? ahead + 2 * aside : Infinity;
      });
    },
  });
  byId("map-reset").onclick = () => lens.set();

  for (const trait of data.traits) add(byId("trait"), "option", heading(trait), { value: trait });
  byId("ramp").style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  byId("trait").onchange = () => {
    const trait = byId("trait").value;
    const values = columnOf(data.rows, trait);
    const [low, high] = range(values);
    colours = values.map((value) => (value === null ? "#cbd2d9" : rampColour(high > low ? (value - low) / (high - low) : 0.5)));
    [byId("low").textContent, byId("high").textContent] = [format(trait, low), format(trait, high)];
    lens.draw();
  };
  byId("trait").onchange();
  listeners.push((change) => {
    const [x, y] = "row" in change ? projector()(places[state.row]) : [0, 0];
    const outside = x < 0 || y < 0 || x > canvas.clientWidth || y > canvas.clientHeight;
    lens.move(outside * (canvas.clientWidth / 2 - x), outside * (canvas.clientHeight / 2 - y));
  });
  return { lens, where: (row) => projector()(places[row]) };
}

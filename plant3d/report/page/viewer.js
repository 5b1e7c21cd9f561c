// A cloud that the reader can turn.
const view = { points: [], side: 1, turn: 0, tilt: 0.15, zoom: 1, byOrgan: true, showAdded: true };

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
  const scale = 0.9 * canvas.height * view.zoom;
  const size = Math.max(2.5, 190 / Math.sqrt(view.points.length)) * Math.sqrt(view.zoom);
  const [cos, sin, level, steep] = [Math.cos(view.turn), Math.sin(view.turn), Math.cos(view.tilt), Math.sin(view.tilt)];
  const seen = view.points.filter((point) => view.showAdded || !point.added).map((point) => {
    const away = point.x * sin + point.y * cos;
    return { point, right: point.x * cos - point.y * sin, up: point.z * level + away * steep, depth: away * level - point.z * steep };
  });
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const { point, right, up } of seen.sort((a, b) => b.depth - a.depth)) {
    const ofOrgan = point.organ ? leaves[(point.organ - 1) % leaves.length] : stem;
    pen.fillStyle = view.byOrgan ? ofOrgan : point.added ? added : measured;
    pen.fillRect(canvas.width / 2 + right * scale, canvas.height / 2 - up * scale, size, size);
  }
  if (view.side === null) return;
  const bar = view.side / view.zoom > 1.2 ? 0.5 : view.side / view.zoom > 0.3 ? 0.1 : 0.02;
  pen.fillStyle = "#52606d";
  pen.font = "18px system-ui, sans-serif";
  pen.fillRect(20, canvas.height - 20, (bar / view.side) * scale, 3);
  pen.fillText(`${bar * 100} cm`, 20, canvas.height - 28);
}

function turnPlant(right, down) {
  view.turn += right / 120;
  view.tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, view.tilt + down / 120));
  drawPlant();
}

// `side` is the cloud's size in metres, or null if it has no scale.
function showCloud(encoded, side, turn) {
  Object.assign(view, { points: unpack(encoded), side });
  view.turn = turn ?? -widestBearing(view.points);
  drawPlant();
}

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


// Mouse, touch and keys on a canvas, as drag(dx, dy, panning), zoom(factor, x, y), pick(x, y), arrow(dx, dy, shift) and reset().
function listen(canvas, on) {
  const pointers = new Map();
  let travelled = 0;
  const place = (event) => [event.offsetX, event.offsetY];
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, place(event));
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [[x, y], [oldX, oldY]] = [place(event), pointers.get(event.pointerId)];
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, [x, y]);
    travelled += Math.hypot(x - oldX, y - oldY);
    if (!other) return on.drag(x - oldX, y - oldY, event.shiftKey || event.buttons > 1);
    const spread = (a, b) => Math.max(1, Math.hypot(a - other[0], b - other[1]));
    on.drag((x - oldX) / 2, (y - oldY) / 2, true);
    on.zoom(spread(x, y) / spread(oldX, oldY), (x + other[0]) / 2, (y + other[1]) / 2);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (pointers.delete(event.pointerId) && travelled < 5 && event.type === "pointerup") on.pick(...place(event));
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    on.zoom(Math.exp(-event.deltaY / 400), ...place(event));
  }, { passive: false });
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const factor = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 }[event.key];
    if (step) on.arrow(...step, event.shiftKey);
    else if (factor) on.zoom(factor, canvas.clientWidth / 2, canvas.clientHeight / 2);
    else if (event.key === "0") on.reset();
    else return;
    event.preventDefault();
  };
}

// What a canvas shows: `zoom` about its middle, after which it is moved by `x` and `y` pixels.
class Lens {
  constructor(canvas, paint) {
    Object.assign(this, { canvas, paint, x: 0, y: 0, zoom: 1, waiting: false });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  move(dx, dy) {
    this.set({ x: this.x + dx, y: this.y + dy });
  }

  magnify(factor, x, y) {
    const zoom = clamp(this.zoom * factor, 0.3, 400);
    const [fromX, fromY, ratio] = [x - this.canvas.clientWidth / 2, y - this.canvas.clientHeight / 2, zoom / this.zoom];
    this.set({ zoom, x: fromX + (this.x - fromX) * ratio, y: fromY + (this.y - fromY) * ratio });
  }

  set(values = { x: 0, y: 0, zoom: 1 }) {
    Object.assign(this, values).draw();
  }

  draw() {
    if (this.waiting) return;
    this.waiting = true;
    requestAnimationFrame(() => {
      const { canvas } = this;
      const [width, height, pen] = [canvas.clientWidth, canvas.clientHeight, canvas.getContext("2d")];
      [this.waiting, canvas.width, canvas.height] = [false, width * devicePixelRatio, height * devicePixelRatio];
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = "12px system-ui, sans-serif";
      if (width && height) this.paint(pen, width, height);
    });
  }
}

function drawScaleBar(pen, pixelsAMetre, height) {
  const rough = 90 / pixelsAMetre;
  const metres = [5, 2, 1].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n <= rough);
  pen.fillStyle = "#1f2933";
  pen.fillRect(10, height - 10, metres * pixelsAMetre, 2);
  pen.fillText(metres < 1 ? `${+(100 * metres).toPrecision(1)} cm` : `${metres} m`, 10, height - 15);
}

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

// A table of any length. It sorts all its rows, draws those in sight, and shows only whole columns.
const ROW_HEIGHT = 24;
const ruler = document.createElement("canvas").getContext("2d");
const collator = new Intl.Collator(undefined, { numeric: true });

class Table {
  constructor(parent, label, onPick) {
    const frame = add(parent, "div", "", { class: "grid" });
    this.scroller = add(frame, "div", "", { class: "scroll", tabindex: 0, "aria-label": `${label}. Arrow keys choose a row.` });
    this.spacer = add(this.scroller, "div");
    this.table = add(this.spacer, "table");
    [this.head, this.body] = [add(add(this.table, "thead"), "tr"), add(this.table, "tbody")];
    this.pager = add(frame, "div", "", { class: "pager key" });
    this.pageLabel = add(this.pager, "span");
    add(this.pager, "button", "‹", { "aria-label": "Earlier columns" }).onclick = () => this.turnPage(-1);
    add(this.pager, "button", "›", { "aria-label": "More columns" }).onclick = () => this.turnPage(1);
    Object.assign(this, { onPick, page: 0, sort: null, chosen: null });
    this.scroller.onscroll = () => this.drawRows();
    this.scroller.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  fill({ columns, data: rows }) {
    ruler.font = "13px system-ui, sans-serif";
    const flags = columns.indexOf("flags");
    const longest = (texts) => texts.reduce((a, b) => (b.length > a.length ? b : a), "");
    this.columns = columns.map((name, index) => {
      const words = heading(name).split(" ");
      const title = Math.max(ruler.measureText(longest(words)).width, ruler.measureText(heading(name)).width / 1.7);
      const widest = ruler.measureText(longest(rows.map((row) => format(name, row[index])))).width;
      return { name, index, width: Math.ceil(Math.max(1.12 * title, Math.min(1.1 * widest + 18 * !index, 210))) + 14 };
    }).filter(({ name }) => !data.hidden.includes(name));
    Object.assign(this, { rows, flagged: rows.map((row) => Boolean(row[flags])) });
    this.arrange(rows.map(() => true));
  }

  // Flagged rows come first, until the reader sorts by a column.
  arrange(shown = this.shown) {
    const { index, sign } = this.sort ?? {};
    const bySort = (one, other) => {
      const [a, b] = [this.rows[one][index], this.rows[other][index]];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
    };
    this.shown = shown;
    this.order = [...this.rows.keys()].filter((row) => shown[row]);
    this.order.sort(this.sort ? bySort : (one, other) => this.flagged[other] - this.flagged[one]);
    this.draw();
  }

  draw() {
    if (!this.columns) return;
    const [first, ...rest] = this.columns;
    const pages = [[]];
    const width = (columns) => columns.reduce((sum, column) => sum + column.width, first.width);
    for (const column of rest) {
      if (pages.at(-1).length && width([...pages.at(-1), column]) > this.scroller.clientWidth) pages.push([]);
      pages.at(-1).push(column);
    }
    this.page = clamp(this.page, 0, pages.length - 1);
    this.visible = [first, ...pages[this.page]];
    this.pager.style.visibility = pages.length > 1 ? "visible" : "hidden";
    this.pageLabel.textContent = `Columns: part ${this.page + 1} of ${pages.length}`;
    this.table.style.width = `${Math.min(width(pages[this.page]), this.scroller.clientWidth)}px`;
    const focused = [...this.head.children].findIndex((cell) => cell.contains(document.activeElement));
    this.head.replaceChildren();
    for (const { name, index, width: own } of this.visible) {
      const cell = add(this.head, "th", "", { scope: "col" });
      cell.style.width = `${(100 * own) / width(pages[this.page])}%`;
      if (this.sort?.index === index) cell.setAttribute("aria-sort", this.sort.sign > 0 ? "ascending" : "descending");
      add(cell, "button", heading(name), { title: name }).onclick = () => {
        this.sort = { index, sign: this.sort?.index === index ? -this.sort.sign : 1 };
        this.scroller.scrollTop = 0;
        this.arrange();
      };
    }
    this.head.children[focused]?.firstChild.focus();
    this.drawRows();
  }

  drawRows() {
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 5);
    const rows = this.order.slice(first, first + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 10);
    this.spacer.style.cssText = `padding-top: ${first * ROW_HEIGHT}px; height: ${this.head.offsetHeight + this.order.length * ROW_HEIGHT}px`;
    this.body.replaceChildren();
    for (const row of rows) {
      const line = add(this.body, "tr", "", { "aria-selected": row === this.chosen, class: this.flagged[row] ? "flagged" : "" });
      for (const { name, index } of this.visible) add(line, "td", format(name, this.rows[row][index])).title = this.rows[row][index] ?? "";
      line.onclick = () => this.onPick(row);
    }
  }

  mark(row) {
    const place = this.order.indexOf((this.chosen = row));
    const room = this.scroller.clientHeight - this.head.offsetHeight - ROW_HEIGHT;
    if (place >= 0) this.scroller.scrollTop = clamp(this.scroller.scrollTop, place * ROW_HEIGHT - room, place * ROW_HEIGHT);
    this.drawRows();
  }

  turnPage(step) {
    this.page += step;
    this.draw();
  }

  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
    const turn = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (turn) this.turnPage(turn);
    else if (step && this.order.length) this.onPick(this.order[clamp(this.order.indexOf(this.chosen) + step, 0, this.order.length - 1)]);
    else return;
    event.preventDefault();
  }
}

// Puts the panels together.
const named = data.keys.filter((name) => data.rows.columns.includes(name)).map((name) => columnOf(data.rows, name));
const labelOf = (row) => named.map((column) => column[row]).filter((part) => part !== null).join(" · ");
const rowFlags = columnOf(data.rows, "flags");

// Words that a row must hold, and comparisons such as `lai < 2`.
function filterRows() {
  const text = byId("filter").value.toLowerCase();
  const comparison = /(\w+)\s*([<>])\s*(-?[\d.]+)/g;
  const columns = data.rows.columns.map((name) => name.toLowerCase());
  const tests = [...text.matchAll(comparison)].map(([, name, sign, limit]) => {
    const index = columns.includes(name) ? columns.indexOf(name) : columns.findIndex((own) => own.startsWith(name));
    return (row) => typeof row[index] === "number" && (sign === "<" ? row[index] < +limit : row[index] > +limit);
  });
  const holds = (word) => (cell, index) => (index === 0 || typeof cell === "string") && String(cell).toLowerCase().includes(word);
  tests.push(...text.replace(comparison, " ").split(/\s+/).filter(Boolean).map((word) => (row) => row.some(holds(word))));
  const onlyFlagged = byId("only-flagged").checked;
  update({ shown: data.rows.data.map((row, index) => tests.every((test) => test(row)) && (!onlyFlagged || Boolean(rowFlags[index]))) });
}

function addTab(title) {
  const tab = add(byId("tabs"), "button", title, { role: "tab" });
  const page = add(byId("pages"), "div", "", { class: "page", role: "tabpanel" });
  tab.onclick = () => {
    for (const other of byId("tabs").children) other.setAttribute("aria-selected", other === tab);
    for (const other of byId("pages").children) other.hidden = other !== page;
  };
  page.hidden = true;
  return page;
}

function startLeaves({ columns, byRow }) {
  const table = new Table(add(addTab("Leaves"), "div", "", { class: "fill" }), "Leaves", (leaf) => choose(state.row, byRow[state.row][leaf][0]));
  listeners.push(() => {
    if (table.rows !== byRow[state.row]) table.fill({ columns, data: byRow[state.row] });
    table.mark(table.rows.findIndex((leaf) => leaf[0] === state.leaf));
  });
}

function startTab({ title, table: content, rows, charts }) {
  if (charts) return startCharts(addTab(title), charts);
  const table = new Table(add(addTab(title), "div", "", { class: "fill" }), title, (line) => {
    if (typeof rows?.[line] === "number") choose(rows[line]);
    table.mark(line);
  });
  table.fill(content);
  listeners.push(() => rows && rows[table.chosen] !== state.row && table.mark(rows.indexOf(state.row)));
}

document.title = `plant3d: ${data.heading}`;
byId("heading").textContent = data.heading;
byId("notes").firstChild.textContent = data.notes[0];
for (const note of data.notes.slice(1)) add(byId("notes"), "p", note);
[byId("map-key").textContent, byId("view-key").textContent] = [data.mapKey, data.viewKey];

const absent = { map: !data.map, view: !data.clouds, tabs: !data.leaves && !data.tabs.length };
for (const [panel, isAbsent] of Object.entries(absent)) {
  byId(`${panel}-panel`).hidden = isAbsent;
  document.querySelector("main").classList.toggle(`no-${panel}`, isAbsent);
}
byId("enlarge").hidden = !data.pictures;
byId("enlarge").onclick = () => byId("large").showModal();
byId("filter").oninput = byId("only-flagged").onchange = filterRows;

const rowTable = new Table(byId("rows"), "Rows", choose);
rowTable.fill(data.rows);
listeners.push((change) => {
  if (change.shown) rowTable.arrange(state.shown);
  else rowTable.mark(state.row);
  byId("count").textContent = `${rowTable.order.length} of ${state.shown.length}`;
  byId("chosen").textContent = labelOf(state.row) + (state.leaf === null ? "" : `, leaf ${state.leaf}`) + (rowFlags[state.row] ? ` ⚑ ${rowFlags[state.row]}` : "");
  if (data.pictures) byId("photo").src = byId("large-photo").src = data.pictures[state.row];
});
const map = data.map && startMap(data.map);
const viewer = data.clouds && startViewer(data.clouds);
if (data.leaves) startLeaves(data.leaves);
data.tabs.forEach(startTab);
byId("tabs").firstChild?.click();
choose(rowTable.order[0]);

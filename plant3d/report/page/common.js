"use strict";
// Names come from users' files, so everything is set as text, never as HTML.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const columnOf = (table, name) => table.data.map((row) => row[table.columns.indexOf(name)] ?? null);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const CHOSEN = "#d1242f";

// The one selection that every panel shows: a row, perhaps one of its leaves, and the rows that the filter leaves.
const state = { row: null, leaf: null, shown: data.rows.data.map(() => true) };
const listeners = [];

function update(change) {
  Object.assign(state, change);
  for (const listener of listeners) listener(change);
}

const choose = (row, leaf = null) => update({ row, leaf });
const heading = (name) => data.headings[name]?.[0] ?? name;

function format(name, value) {
  const decimals = data.headings[name]?.[1];
  if (value === null) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  const plain = typeof value !== "number" || typeof decimals !== "number" || (decimals < 2 && Number.isInteger(value));
  return plain ? String(value) : value.toFixed(decimals);
}

function add(parent, tag, text = "", attributes = {}) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function range(values) {
  const known = values.filter((value) => typeof value === "number");
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [null, null];
}

function nearest(items, distance) {
  let [best, least] = [null, Infinity];
  for (const item of items) {
    const own = distance(item);
    if (own < least) [best, least] = [item, own];
  }
  return best;
}

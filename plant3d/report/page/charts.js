// A chart by Plotly, whose points are rows. Plotly reads tags in text, so users' names are escaped.
const escaped = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function startCharts(page, charts) {
  const menu = add(add(page, "div", "", { class: "bar" }), "select", "", { "aria-label": "The chart to show" });
  const paper = add(add(page, "div", "", { class: "fill" }), "div", "", { class: "page chart" });
  charts.forEach((chart, index) => add(menu, "option", chart.title, { value: index }));
  menu.parentElement.hidden = charts.length < 2;
  const labels = data.rows.data.map((_, row) => escaped(labelOf(row)));

  function draw() {
    if (page.hidden) return;
    const { x: across, y: up, series, lines } = charts[menu.value];
    const chosen = { x: [], y: [], mode: "markers", marker: { size: 14, symbol: "circle-open", color: CHOSEN, line: { width: 3 } } };
    const traces = series.map(({ name, x, y, rows, leaves, low, high, joined }, number) => {
      rows?.forEach((row, point) => {
        if (row === state.row && (!leaves || state.leaf === null || leaves[point] === state.leaf)) chosen.x.push(x[point]), chosen.y.push(y[point]);
      });
      const bars = low && { array: high.map((v, i) => v === null ? 0 : v - y[i]), arrayminus: low.map((v, i) => v === null ? 0 : y[i] - v), thickness: 1.5 };
      return {
        x: x.map((value) => (typeof value === "string" ? escaped(value) : value)),
        y,
        name: escaped(name),
        showlegend: Boolean(name),
        mode: joined ? "lines+markers" : "markers",
        error_y: bars,
        text: rows?.map((row, point) => (row === null ? "" : labels[row] + (leaves ? `, leaf ${leaves[point]}` : ""))),
        hoverinfo: "x+y+text+name",
        marker: { color: leafColour(number), size: 7, opacity: rows?.map((row) => (state.shown[row] ? 0.85 : 0.1)) },
        line: { color: leafColour(number), width: 1.5 },
      };
    });
    const guide = { type: "line", line: { color: "#7b8794", width: 1, dash: "dash" } };
    const axis = (title) => ({ title: { text: escaped(title), standoff: 4 }, automargin: true, zeroline: false });
    const layout = {
      xaxis: axis(across),
      yaxis: axis(up),
      shapes: lines.map(([x0, y0, x1, y1]) => ({ ...guide, x0, y0, x1, y1 })),
      margin: { l: 10, r: 10, t: 8, b: 10 },
      font: { size: 11 },
      width: paper.clientWidth,
      height: paper.clientHeight,
      showlegend: series.some(({ name }) => name),
      hovermode: "closest",
      uirevision: menu.value,
    };
    Plotly.react(paper, [...traces, { ...chosen, showlegend: false, hoverinfo: "skip" }], layout, { displayModeBar: false, showTips: false });
    paper.removeAllListeners("plotly_click");
    paper.on("plotly_click", ({ points: [{ curveNumber, pointNumber }] }) => {
      const { rows, leaves } = series[curveNumber];
      if (rows) setTimeout(() => choose(rows[pointNumber], leaves?.[pointNumber] ?? null));
    });
  }

  menu.onchange = draw;
  listeners.push(() => paper.clientWidth && requestAnimationFrame(draw));
  new ResizeObserver(() => paper.clientWidth && draw()).observe(paper);
}

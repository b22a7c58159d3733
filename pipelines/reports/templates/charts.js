const data = JSON.parse(document.getElementById("data").textContent);
const style = getComputedStyle(document.body);
const color = (name) => style.getPropertyValue(`--${name}`).trim();
const column = (rows, name) => rows.map((row) => row[name]);
const DAY = 86400000;

function dollars(usd) {
  const digits = Math.abs(usd) >= 1 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 3 };
  return usd.toLocaleString("en-US", { style: "currency", currency: "USD", ...digits });
}

// An element is absent where there is nothing to draw.
function draw(element, series, { xaxis, yaxis, ...layout }) {
  if (!element) return;
  const axis = { fixedrange: true, automargin: true, gridcolor: color("line"), zerolinecolor: color("line") };
  Plotly.newPlot(element, series, {
    font: { family: style.fontFamily, size: 12, color: color("soft") },
    margin: { l: 8, r: 8, t: 12, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    xaxis: { ...axis, showgrid: false, zeroline: false, tickangle: 0, ticks: "outside", tickcolor: color("line"), ...xaxis },
    yaxis: { ...axis, rangemode: "tozero", nticks: 5, ticksuffix: " ", ...yaxis },
    ...layout,
  }, { responsive: true, displayModeBar: false });
}

// About `count` ticks, each on a whole day, with half a step to spare at either end.
function dayAxis(rows, count, step = DAY) {
  const times = column(rows, "day").map(Date.parse);
  const [first, last] = [times[0], times.at(-1)];
  const dtick = step * Math.ceil(((last - first) / step + 1) / count);
  const range = [first - step / 2, last + step / 2].map((time) => new Date(time || 0).toISOString());
  const tickformat = last - first > 365 * DAY ? "%b %Y" : "%b %-d";
  return { type: "date", tick0: rows[0]?.day, dtick, range, tickformat, hoverformat: "%Y-%m-%d" };
}

function usdAxis(amounts) {
  const most = Math.max(...amounts);
  return { tickformat: most >= 10 ? "$,.0f" : most >= 0.05 ? "$.2f" : "$~r" };
}

const step = data.step * DAY;

function drawBills(rows) {
  const x = column(rows, "day");
  const part = (name, key, tint) => ({
    type: "bar", name, x, y: column(rows, key), marker: { color: color(tint) }, hovertemplate: "%{y:$,.2f}",
  });
  const missing = rows.filter((row) => row.is_missing);
  draw(document.getElementById("bills"), [
    part("On tasks", "attributed_usd", "blue"),
    ...(rows.some((row) => row.owned_usd) ? [part("Owned", "owned_usd", "soft")] : []),
    part("Unattributed", "unattributed_usd", "amber"),
    {
      name: "Billed", x, y: column(rows, "billed_usd"), mode: "markers", hovertemplate: "%{y:$,.2f}",
      marker: { symbol: "line-ew-open", size: rows.length > 35 ? 3 : 8, color: color("ink"), line: { width: 2 } },
    },
    {
      name: "A bill is missing", x: column(missing, "day"), y: missing.map(() => 0), mode: "markers",
      marker: { symbol: "x", size: 8, color: color("red") }, hoverinfo: "name",
    },
  ], {
    barmode: "relative", hovermode: "x unified", showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    xaxis: dayAxis(rows, 5), yaxis: usdAxis(column(rows, "billed_usd")),
  });
}

function drawHistogram(rows, marks) {
  const lines = Object.entries(marks).filter(([, usd]) => usd > 0).map(([name, usd]) => ({ name, x: Math.log10(usd) }));
  const [low, high] = [Math.floor(rows[0]?.low_power), Math.ceil(rows.at(-1)?.high_power - 1e-9)];
  const powers = Array.from({ length: high - low + 1 }, (_, index) => low + index).filter((power) => high - low < 7 || power % 2 === 0);
  draw(document.getElementById("histogram"), [{
    type: "bar", x: rows.map((row) => (row.low_power + row.high_power) / 2), y: column(rows, "tasks"), width: 0.18,
    marker: { color: color("blue") }, hoverinfo: "text",
    hovertext: rows.map((row) =>
      `${dollars(10 ** row.low_power)} to ${dollars(10 ** row.high_power)}: ${row.tasks.toLocaleString("en-US")}, costing ${dollars(row.total_usd)}`),
  }], {
    margin: { l: 8, r: 16, t: 28, b: 8 },
    xaxis: {
      range: [low, high], tickvals: powers,
      ticktext: powers.map((power) => `$${(10 ** power).toFixed(power < 0 ? Math.max(2, -power) : 0)}`),
      title: { text: "Cost of a task, on a logarithmic scale", font: { size: 12 } },
    },
    yaxis: { tickformat: ",~r" },
    shapes: lines.map(({ x }) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { dash: "dot", width: 1.5, color: color("ink") } })),
    annotations: lines.map(({ name, x }, index) => ({
      text: name, x, yref: "paper", y: 1, yanchor: "bottom", xanchor: index ? "left" : "right", showarrow: false, font: { color: color("ink") },
    })),
  });
}

// The failures have a row for every step with a task, so all lines share their axis.
function drawLine(element, rows, y, hovertext, tint, yaxis) {
  draw(element, [{
    x: column(rows, "day"), y, hovertext, hoverinfo: "text", mode: "lines+markers",
    line: { color: color(tint), width: 2 }, marker: { size: 4 }, cliponaxis: false,
  }], { xaxis: dayAxis(data.failures, 3, step), yaxis });
}

drawBills(data.bills);
drawHistogram(data.histogram, data.marks);
for (const element of document.querySelectorAll("[data-role]")) {
  const rows = data.trend.filter((row) => row.role === Number(element.dataset.role));
  const notes = rows.map((row) => `${row.day}: ${dollars(row.cost_per_accepted ?? 0)}, ${row.accepted} accepted`);
  const costs = column(rows, "cost_per_accepted");
  drawLine(element, rows, costs, notes, "blue", usdAxis(costs));
}
drawLine(
  document.getElementById("failures"),
  data.failures,
  data.failures.map((row) => row.failed / row.n),
  data.failures.map((row) => `${row.day}: ${row.failed} of ${row.n} tasks, costing ${dollars(row.failed_usd)}`),
  "red",
  { tickformat: "~%" },
);

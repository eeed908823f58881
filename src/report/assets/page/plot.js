// Lines and points on two axes. Each series has its own shape and dashes, so that none depends on colour.

const markShapes = [
  "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "m-3.2-3.2h6.4v6.4h-6.4z", "m0-4.5l4.2 7.5h-8.4z",
  "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z", "m0 4.5l4.2-7.5h-8.4z", "m-1.3-4h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7v-2.6h2.7z",
];
const lineDashes = ["", "7 4", "2 3", "9 3 2 3", "4 4", "12 4"];
const mostMarksOnALine = 60;

const seriesColour = (place) => `color: var(--series-${place % markShapes.length})`;
const markPath = (place, x, y) => `M${x.toFixed(1)} ${y.toFixed(1)}${markShapes[place % markShapes.length]}`;
const curve = (place, d) => svg("path", { class: "curve", d, "stroke-dasharray": lineDashes[place % lineDashes.length] });

function roundTicks(low, high, most, whole) {
  const rough = Math.max((high - low) / most, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high, most) {
  if (high - low < 1) return roundTicks(10 ** low, 10 ** high, most);
  const stride = Math.ceil((high - low) / most);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power += stride) {
    for (const digit of (high - low) * 3 <= most ? [1, 2, 5] : (high - low) * 2 <= most ? [1, 3] : [1]) ticks.push(digit * 10 ** power);
  }
  return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
}

/** `include` are values that the axis must reach, and `whole` keeps its ticks to integers. */
function scaleOf(values, { log, whole, include = [] }, from, to) {
  const placed = log ? Math.log10 : (value) => value;
  const all = [...values, ...include].map(placed);
  let low = all.reduce((a, b) => Math.min(a, b));
  let high = all.reduce((a, b) => Math.max(a, b));
  const margin = Math.max((high - low) * 0.04, Math.abs(high) * 1e-6, high === low ? (whole ? 1 : Math.abs(high) * 0.1 || 1) : 0);
  low -= margin;
  high += margin;
  const most = Math.max(3, Math.floor(Math.abs(to - from) / (to > from ? 70 : 36)));
  const ticks = log ? logTicks(low, high, most) : roundTicks(low, high, most, whole);
  return {
    at: (value) => from + ((placed(value) - low) / (high - low)) * (to - from),
    ticks: whole ? ticks.filter((tick) => tick >= 0) : ticks,
  };
}

function drawnSeries({ points, line }, place, x, y) {
  const path = points.map((point, i) => {
    const [px, py] = [x.at(point.x).toFixed(1), y.at(point.y).toFixed(1)];
    return i === 0 ? `M${px} ${py}` : line === "steps" ? `H${px}V${py}` : `L${px} ${py}`;
  });
  const stride = line ? Math.ceil(points.length / mostMarksOnALine) : 1;
  const marks = points.filter((_, i) => i % stride === 0).map((point) => {
    const mark = svg("path", { d: markPath(place, x.at(point.x), y.at(point.y)) }, point.label && svg("title", {}, point.label));
    // The table beside a plot has the same links, so the keyboard passes over these.
    return point.href ? svg("a", { href: point.href, tabindex: -1 }, mark) : mark;
  });
  return svg("g", { style: seriesColour(place) }, line && curve(place, path.join("")), svg("g", { class: "marks" }, marks));
}

const outlinePath = ({ shape }, x, y, ...children) =>
  svg("path", { d: `M${x.toFixed(1)} ${y.toFixed(1)}${shape}`, style: "fill: none; stroke: var(--text); stroke-width: 1.3" }, children);

function legend(series, outlines) {
  const key = ({ line }, place) =>
    svg("svg", { width: 30, height: 12, style: seriesColour(place), "aria-hidden": true },
      line && curve(place, "M0 6h30"), svg("path", { class: "marks", d: markPath(place, 15, 6) }));
  const outlineKey = (outline) => svg("svg", { width: 30, height: 24, "aria-hidden": true }, outlinePath(outline, 15, 12));
  return h("ul", { class: "legend" },
    series.map((one, place) => one.points.length > 0 && h("li", {}, key(one, place), one.name)),
    outlines.map((one) => one.points.length > 0 && h("li", {}, outlineKey(one), one.name)));
}

/**
 * A series has a `name`, `points` and perhaps a `line`: true or "steps". A point has `x`, `y`, and perhaps a `label` and
 * an `href`. With `diagonal`, both axes have one range. An outline has a `name`, `points`, and a `shape` to draw around each.
 */
function plot({ title, series: given, outlines: wanted = [], x: xAxis, y: yAxis, diagonal = false, height = 240, width: widest = 620 }) {
  const fits = (value, axis) => isNumber(value) && (!axis.log || value > 0);
  const fitting = (one) => ({ ...one, points: one.points.filter((p) => fits(p.x, xAxis) && fits(p.y, yAxis)) });
  const [series, outlines] = [given.map(fitting), wanted.map(fitting)];
  const points = series.flatMap((one) => one.points);
  if (points.length === 0) return note("There is nothing to draw.");
  const width = Math.min(widest, document.documentElement.clientWidth - 44);
  const valuesOn = (axis) => points.flatMap((point) => (diagonal ? [point.x, point.y] : point[axis]));
  const [right, top, bottom] = [width - 16, 8, height - 40];
  const y = scaleOf(valuesOn("y"), yAxis, bottom, top);
  const tickText = (axis, tick) => (axis.format ?? ((value) => figure(value, 7)))(tick);
  const left = 28 + 7.5 * largest(y.ticks.map((tick) => tickText(yAxis, tick).length));
  const x = scaleOf(valuesOn("x"), xAxis, left, right);
  const text = (px, py, anchor, content, more) => svg("text", { x: px, y: py, "text-anchor": anchor, ...more }, content);
  const drawing = svg(
    "svg",
    { class: "plot", width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    x.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${x.at(tick)} ${top}V${bottom}` }),
      text(x.at(tick), bottom + 16, "middle", tickText(xAxis, tick)),
    ]),
    y.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y.at(tick)}H${right}` }),
      text(left - 6, y.at(tick) + 4, "end", tickText(yAxis, tick)),
    ]),
    text((left + right) / 2, height - 5, "middle", shortened(xAxis.label, 50)),
    text(-(top + bottom) / 2, 12, "middle", shortened(yAxis.label, 36), { transform: "rotate(-90)" }),
    diagonal && svg("path", { class: "diagonal", d: `M${left} ${bottom}L${right} ${top}` }),
    series.map((one, place) => drawnSeries(one, place, x, y)),
    outlines.map((one) => one.points.map((p) => outlinePath(one, x.at(p.x), y.at(p.y), svg("title", {}, `${one.name}: ${p.label}`)))),
  );
  return [drawing, legend(series, outlines)];
}

// A sweep: estimates against measurements, and every point.

const mostScatteredPoints = 4000;
const mostMetricColumns = 12;
const times = (ratio) => (isNumber(ratio) ? `${ratio >= 0.1 && ratio < 100 ? ratio.toFixed(2) : figure(ratio, 3)}x` : "–");
const pointName = (point) => detailsOf(point).point;

/** Those with an outline, the worst misses, and an even sample of the rest. */
function sampledPairs(pairs, outlined) {
  if (pairs.length <= mostScatteredPoints) return pairs;
  const miss = (pair) => Math.abs(Math.log(pair.y / pair.x));
  const worst = mostScatteredPoints / 8;
  const stride = Math.ceil((pairs.length - worst) / (mostScatteredPoints - worst));
  return pairs.toSorted((a, b) => miss(b) - miss(a)).filter((pair, place) => place < worst || place % stride === 0 || outlined.has(pair));
}

function outlinedPairs({ misses, regret }, pairs) {
  const among = (listed) => {
    const ids = new Set(listed.map(({ id }) => id));
    return pairs.filter(({ point }) => ids.has(point.id));
  };
  const wrongPicks = regret.problems.filter((problem) => problem.regret !== 1).map(({ pick }) => pick);
  return [
    { name: "worst miss", shape: "m0-11l11 11l-11 11l-11-11z", points: among(misses.slice(0, 1).filter(({ ratio }) => ratio !== 1)) },
    { name: "wrong pick", shape: "m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0", points: among(wrongPicks) },
  ];
}

/** One for each combination of values. If there are too many, those whose ratios stand out most keep theirs. */
function seriesByAxes(pairs, axes) {
  const valueOf = (point, axis) => (axis === "benchmark" ? detailsOf(point).benchmark : `${axis}=${valueText(point.variant[axis])}`);
  const nameOf = ({ point }) => axes.map((axis) => valueOf(point, axis)).join(" ");
  const series = [...grouped(pairs, nameOf)].map(([name, points]) => ({ name, points })).sort((a, b) => collator.compare(a.name, b.name));
  if (series.length <= markShapes.length) return series;
  const logRatio = ({ x, y }) => Math.log(y / x);
  const usual = pairs.map(logRatio).sort((a, b) => a - b)[pairs.length >> 1];
  const distance = ({ points }) => Math.abs(points.reduce((sum, pair) => sum + logRatio(pair), 0) / points.length - usual);
  const others = series.sort((a, b) => distance(b) - distance(a)).splice(markShapes.length - 1);
  return [...series, { name: "others", points: others.flatMap((one) => one.points) }];
}

function scatterSection(comparison, points) {
  const pairs = points.filter((point) => comparison.name in metricsOf(point)).map((point) => {
    const measured = metricsOf(point)[comparison.measured];
    // By way of the ratio, the estimate is in the measurement's unit.
    const estimate = measured / metricsOf(point)[comparison.name];
    const label = `${pointName(point)}: estimated ${figure(estimate)}, measured ${figure(measured)}`;
    return { x: estimate, y: measured, label, point, href: resultAddress(point) };
  });
  const outlines = outlinedPairs(comparison, pairs);
  const drawn = sampledPairs(pairs.filter(({ x, y }) => isNumber(x) && x > 0 && y > 0), new Set(outlines.flatMap((one) => one.points)));
  const telling = comparison.coloured_by ?? comparison.explained_by[0]?.axes ?? ["benchmark"];
  const choices = [telling, ...(comparison.blamed ?? []).map(({ axes }) => axes), ["benchmark"], ...run.details.sweep.axes.map((axis) => [axis])];
  const axesByName = new Map(choices.map((axes) => [axes.join(" and "), axes]));
  const options = asOptions(axesByName.keys());
  const series = seriesByAxes(drawn, axesByName.get(chosen("by", options)));
  const axisOf = (name) => ({ label: comparison.unit ? `${name} (${comparison.unit})` : name, log: true, format: (tick) => figure(tick, 3) });
  const title = "Estimate against measurement";
  return section(
    title,
    controls(menu("by", "Mark by", options)),
    plot({ title, series, outlines, x: axisOf(comparison.estimate), y: axisOf(comparison.measured), diagonal: true, height: 400 }),
    note("Above the dashed line, the estimate is too low.", drawn.length < pairs.length && ` ${outOf(drawn.length, pairs.length)} points are drawn.`),
  );
}

const pairLink = (pair) => link("case", { result: pair.id }, pair.point);

function missesSection({ misses }) {
  const columns = [
    { title: "Point", kind: "long", cell: pairLink },
    numberColumn("Estimate", (pair) => pair.estimate),
    numberColumn("Measured", (pair) => pair.measured),
    numberColumn("Ratio", (pair) => pair.ratio, times),
  ];
  return misses.length > 0 && section("Worst misses", table({ id: "misses", rows: misses, columns, stacks: true }));
}

function regretSection({ regret }) {
  const columns = [
    textColumn("Problem", (choice) => choice.problem, "long"),
    numberColumn("Regret", (choice) => choice.regret, times),
    { title: "The estimate's pick", kind: "long", cell: (choice) => pairLink(choice.pick) },
    { title: "Measured best", kind: "long", cell: (choice) => pairLink(choice.best) },
  ];
  return regret.problems.length > 0 && section(
    "What trusting the estimate costs",
    table({ id: "regret", rows: regret.problems, columns, search: (choice) => choice.problem, pageSize: 10, stacks: true }),
  );
}

function explanationsSection({ blamed, explained_by: alone }) {
  const rows = blamed ?? alone;
  const ratios = ({ values }) => values.slice(0, 8).map(({ value, ratio }) => `${value}: ${times(ratio)}`).join("; ");
  const columns = [
    { title: "Axes", kind: "name", cell: (row) => row.axes.join(" and ") },
    numberColumn(blamed?.length > 1 ? "Share of what the rows above leave" : "Share of the error", (row) => row.share, shareText),
    { title: "Ratios", kind: "long", cell: ratios },
  ];
  return rows.length > 0 && section("What explains the error", table({ id: "axes", rows, columns, pageSize: 6, stacks: true }));
}

/** Each `f` of the correction: its axes, and pairs of a place such as "phase=wu, tile=32" and its multiplier. */
function correctionTerms({ multipliers, interactions = [] }) {
  const valuesOf = (start, values) => Object.entries(values).map(([value, multiplier]) => [start + value, multiplier]);
  return [
    ...Object.entries(multipliers).map(([axis, values]) => ({ axes: [axis], values: valuesOf(`${axis}=`, values) })),
    ...interactions.map(({ axes, multipliers: rows }) => ({
      axes,
      values: Object.entries(rows).flatMap(([first, values]) => valuesOf(`${axes[0]}=${first}, ${axes[1]}=`, values)),
    })),
  ];
}

function correctionSection({ correction, estimate, measured }) {
  if (!correction) return false;
  const { scale, offset, power, before, held_out: after } = correction;
  const literal = (number) => String(Number(number.toPrecision(6)));
  const terms = correctionTerms(correction);
  // A single `f` includes the scale, so that each of its values is the whole factor.
  const isWhole = terms.length === 1;
  const base = (offset === 0 ? estimate : `(${estimate} + ${literal(offset)})`) + (power === 1 ? "" : `^${literal(power)}`);
  const parts = [!isWhole && literal(scale), ...terms.map(({ axes }) => `f(${axes.join(", ")})`), base].filter(isShown);
  const lines = terms.flatMap(({ values }) => values).map(([at, multiplier]) => `f(${at}) = ${literal(multiplier * (isWhole ? scale : 1))}`);
  return section(
    "Correction",
    preformatted([`${measured} = ${parts.join(" * ")}`, ...lines].join("\n")),
    note(
      `On points that it was not fitted to, the mean error goes from ${times(before.mean_error)} to ${times(after.mean_error)}`,
      isNumber(before.worst_regret) && `, and regret from ${times(before.worst_regret)} to ${times(after.worst_regret)}`,
      ".",
    ),
  );
}

function comparisonSections(comparison, points) {
  return [
    h("div", { class: "cards" },
      card("Median ratio", times(comparison.ratio.median), `over ${counted(comparison.points, "point")}`),
      card("Worst error", times(comparison.error.worst), `median ${times(comparison.error.median)}`),
      card("Rank correlation", figure(comparison.rank_correlation, 3) || "–", "1 is the right order"),
      card("Worst regret", times(comparison.regret.worst), `${outOf(comparison.regret.wrong_picks, comparison.regret.choices)} picks wrong`)),
    beside(scatterSection(comparison, points), missesSection(comparison)),
    regretSection(comparison),
    explanationsSection(comparison),
    correctionSection(comparison),
  ];
}

function sweepView() {
  const { compare, metrics, units, table: file } = run.details.sweep;
  const points = results.filter((result) => pointName(result) !== undefined);
  const options = asOptions(compare.map(({ name }) => name));
  const comparison = compare.find(({ name }) => name === chosen("comparison", options));
  const compared = comparison ? [comparison.estimate, comparison.measured, comparison.name] : [];
  const metricColumn = (name) =>
    numberColumn(Object.hasOwn(units, name) ? `${name} (${units[name]})` : name, (point) => metricsOf(point)[name], (value) => shortened(valueText(value), 40));
  const columns = [
    { title: "Point", kind: "long", value: pointName, cell: (point) => resultLink(point, pointName(point)) },
    { title: "Status", kind: "short", value: (point) => point.status, cell: resultBadge },
    ...[...new Set([...compared, ...metrics])].slice(0, mostMetricColumns).map(metricColumn),
  ];
  return [
    controls(menu("comparison", "Comparison", options)),
    comparison && comparisonSections(comparison, points),
    section(
      "Points",
      table({ rows: points, columns, search: (point) => `${pointName(point)} ${searchText(point)}`, pageSize: 20, stacks: true }),
      note(fileLink(file), " has every point and every value."),
    ),
  ];
}

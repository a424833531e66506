import { $, dot, el, empty, fill, share } from "./dom.js";
import { compact, compactMoney, count, money } from "./format.js";

const SAVINGS = [
  { name: "exact", title: "Exact" },
  { name: "semantic", title: "Semantic" },
  { name: "compaction", title: "Compaction" },
  { name: "shadow-exact", title: "Exact, in shadow" },
  { name: "shadow-semantic", title: "Semantic, in shadow" },
  { name: "overhead", title: "Judge and audit", outcomes: ["judge", "audit", "embedding"], sign: -1 },
];
const REQUESTS = [...SAVINGS.slice(0, 2), { name: "miss", title: "Miss" }, { name: "bypass", title: "Bypass" }];
const UNITS = {
  cost: { series: SAVINGS, exact: money, short: compactMoney },
  tokens: { series: SAVINGS, exact: compact, short: compact },
  requests: { series: REQUESTS, exact: count, short: compact },
};
const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

const sum = (values) => values.reduce((a, b) => a + b, 0);
const moment = (time, parts) => new Date(time * 1000).toLocaleString("en", parts);

function roundStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / 4));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= 4);
}

export function showChart({ timeline, step, report }, unit) {
  const { series: candidates, exact, short } = UNITS[unit];
  const value = (point, { name, outcomes = [name], sign = 1 }) =>
    sign * sum(outcomes.map((each) => point[unit][each] ?? 0));
  const series = candidates.filter((each) => timeline.some((point) => value(point, each)));
  if (!series.length) {
    const unpriced = unit === "cost" && report.saved.requests > 0 && report.unpriced_models.length > 0;
    return fill(
      $("#chart"),
      unpriced
        ? empty("No price is known for these models", "Switch to tokens, or add prices to the config file.")
        : empty("Nothing saved in this range", "A repeated or reworded question will show up here."),
    );
  }

  const stacked = (side) => timeline.map((point) => sum(series.map((each) => side(value(point, each), 0))));
  const [highest, lowest] = [Math.max(...stacked(Math.max)), Math.min(...stacked(Math.min))];
  const gap = Math.max(roundStep(highest - lowest), unit === "cost" ? 0 : 1);
  const span = Math.ceil(highest / gap) * gap - lowest;
  const level = (amount) => share((amount - lowest) / span);
  const rules = [];
  for (let n = Math.ceil(lowest / gap); n <= Math.ceil(highest / gap); n++) {
    rules.push(el("div.rule", { style: { bottom: level(n * gap) } }, el("span", short(n * gap || 0))));
  }

  const legend = el("p.legend");
  const describe = (points, when) =>
    fill(
      legend,
      series.map((each) =>
        el("span", dot(each.name), `${each.title} `, el("b", exact(sum(points.map((point) => value(point, each)))))),
      ),
      el("span.when", when),
    );
  const bar = (point) => {
    let top = 0;
    const pieces = series.map((each) => {
      const amount = value(point, each);
      const bottom = amount < 0 ? amount : (top += amount) - amount;
      return el("i", {
        dataset: { series: each.name },
        style: { bottom: level(bottom), height: share(Math.abs(amount) / span) },
      });
    });
    const when = moment(point.start, step < 86400 ? { ...DAY, ...CLOCK } : DAY);
    return el(
      "div.bar",
      { onpointerenter: () => describe([point], when), onmouseleave: () => describe(timeline) },
      pieces,
    );
  };
  const every = { 12: 3, 24: 6, 28: 8 }[timeline.length] ?? 7;
  const tick = (point, index) => el("span", index % every === 1 && moment(point.start, step <= 3600 ? CLOCK : DAY));

  describe(timeline);
  const plot = el(
    "div.plot",
    { role: "img", ariaLabel: "A bar for each step of the range. The totals follow." },
    rules,
    el("div.bars", timeline.map(bar)),
  );
  return fill($("#chart"), plot, el("div.ticks", timeline.map(tick)), legend);
}

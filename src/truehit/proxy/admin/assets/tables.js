import { $, dot, el, empty, fill } from "./dom.js";
import { compact, count, counted, duration, money, percent, reason } from "./format.js";
import { tokensOf } from "./tiles.js";

const STAGES = {
  "exact": "Exact hits",
  "semantic": "Semantic hits",
  "compaction": "Compaction",
  "judge": "LLM judge",
  "audit": "Audit",
  "embedding": "Embeddings",
  "shadow-exact": "Exact, in shadow",
  "shadow-semantic": "Semantic, in shadow",
};
const OVERHEAD = ["judge", "audit", "embedding"];
const OUTCOMES = { exact: "Exact hit", semantic: "Semantic hit", miss: "Miss", bypass: "Bypass" };
const MOST_ROWS = 8;

const row = (title, ...cells) =>
  el(
    "tr",
    el("th", { scope: "row" }, title),
    cells.map((cell) => el("td", cell)),
  );
const note = (text) => el("p.muted", text);
const beyond = (all, noun) =>
  all.length > MOST_ROWS && note(`And ${counted(all.length - MOST_ROWS, noun)}: see truehit stats --json.`);

function table(titles, rows, whenEmpty) {
  if (!rows.length) return empty(null, whenEmpty);
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        titles.map((title) => el("th", { scope: "col" }, title)),
      ),
    ),
    el("tbody", rows),
  );
}

function stages(report) {
  const shown = Object.keys(STAGES).filter((name) => report.stages[name].requests || name in OUTCOMES);
  const rows = shown.map((name) => {
    const amount = report.stages[name];
    const sign = OVERHEAD.includes(name) ? -1 : 1;
    const tokens = (amount.estimated_requests ? "~" : "") + compact(sign * tokensOf(amount) || 0);
    return row(
      [dot(sign < 0 ? "overhead" : name), STAGES[name]],
      compact(amount.requests),
      tokens,
      money(amount.cost && sign * amount.cost),
    );
  });
  const total = row("Net saved", "", compact(report.net_saved.tokens), money(report.net_saved.cost));
  total.className = "total";
  rows.splice(shown.filter((name) => !name.startsWith("shadow")).length, 0, total);
  return [
    table(["Stage", "Calls", "Tokens", "Money"], rows),
    shown.some((name) => report.stages[name].estimated_requests) && note("~ includes estimated token counts."),
  ];
}

function models(report) {
  const size = ({ spent, saved }) => spent.cost + saved.cost;
  const all = Object.entries(report.models).sort(([, a], [, b]) => size(b) - size(a));
  const rows = all
    .slice(0, MOST_ROWS)
    .map(([name, { spent, net_saved: net }]) => row(name, money(spent.cost), compact(net.tokens), money(net.cost)));
  const unpriced = report.unpriced_models
    .slice(0, MOST_ROWS)
    .map((name) => name || "(no model)")
    .join(", ");
  return [
    table(["Model", "Spent", "Net tokens", "Net saved"], rows, "No model has answered yet."),
    beyond(all, "other model"),
    unpriced && note(`No price is known for ${unpriced}. Add one under [prices] in the config file.`),
  ];
}

function latency({ latency_seconds: seconds }) {
  const rows = Object.keys(OUTCOMES)
    .filter((name) => seconds[name])
    .map((name) =>
      row([dot(name), OUTCOMES[name]], ...["p50", "p95", "p99"].map((each) => duration(seconds[name][each]))),
    );
  return table(["Outcome", "Median", "p95", "p99"], rows, "No request has been timed yet.");
}

function reasons(report) {
  const all = ["miss", "bypass"]
    .flatMap((outcome) => Object.entries(report.reasons[outcome]).map(([slug, n]) => ({ outcome, slug, n })))
    .sort((a, b) => b.n - a.n);
  const rows = all
    .slice(0, MOST_ROWS)
    .map(({ outcome, slug, n }) =>
      row(
        el("span", { title: `${outcome}: ${slug}` }, dot(outcome), reason(slug)),
        count(n),
        percent(n / report.requests.total),
      ),
    );
  return [table(["Reason", "Requests", "Share"], rows, "No request has gone upstream."), beyond(all, "other reason")];
}

export function showTables({ report }) {
  for (const [id, build] of Object.entries({ stages, models, latency, reasons })) fill($(`#${id}`), build(report));
  $("#stored").textContent =
    `${counted(report.entries, "entry", "entries")}, ${(report.stored_bytes / 2 ** 20).toFixed(1)} MB`;
}

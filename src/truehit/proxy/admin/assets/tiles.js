import { $, el, fill, share } from "./dom.js";
import { compact, count, counted, labeller, money, percent, smallPercent } from "./format.js";

export const tokensOf = (amount) => (amount.input_tokens ?? 0) + (amount.output_tokens ?? 0);

function tile(id, title, figure, meter, ...notes) {
  const lines = notes.filter(Boolean).map((note) => el("p", note));
  return el("article.card", { id }, el("h2", title), el("strong", figure), el("div.meter", meter), lines);
}

function segment(series, part) {
  return el("i", { dataset: { series }, style: { width: share(Math.min(Math.max(part || 0, 0), 1)) } });
}

function savings({ spent, saved, overhead, net_saved: net, stages, unpriced_models: unpriced }, shadow) {
  let [tokens, cost, bill] = [net.tokens, net.cost, spent.cost + saved.cost];
  if (shadow) {
    const hits = [stages["shadow-exact"], stages["shadow-semantic"]];
    tokens += tokensOf(hits[0]) + tokensOf(hits[1]);
    cost = [net, ...hits].some((each) => each.cost === null) ? null : cost + hits[0].cost + hits[1].cost;
  }
  const part = cost === null ? tokens / (tokensOf(spent) + tokensOf(saved)) : cost / bill;
  const ofTheBill = Number.isFinite(part)
    ? `${percent(part)} of the ${cost === null ? "tokens" : "bill"}`
    : "Nothing billed yet";
  return tile(
    "saved",
    shadow ? "Would have saved" : "Net saved",
    cost === null ? `${compact(tokens)} tokens` : money(cost),
    segment(shadow ? "shadow-exact" : "exact", part),
    cost === null || !tokens ? ofTheBill : `${ofTheBill} · ${compact(tokens)} tokens`,
    overhead.requests > 0 &&
      `After ${overhead.cost === null ? `${compact(tokensOf(overhead))} tokens` : money(overhead.cost)} for judge and audit`,
    unpriced.length > 0 && `No price for ${counted(unpriced.length, "model")}`,
  );
}

function hitRate({ requests: { total }, stages }, shadow) {
  const series = ["exact", "semantic", ...(shadow ? ["shadow-exact", "shadow-semantic"] : [])];
  const part = (tier) =>
    series.filter((name) => name.endsWith(tier)).reduce((sum, name) => sum + stages[name].requests, 0) / total;
  return tile(
    "hit-rate",
    shadow ? "Hit rate, had it served" : "Hit rate",
    total ? percent(part("")) : "–",
    series.map((name) => segment(name, stages[name].requests / total)),
    total > 0 && `${percent(part("exact"))} exact · ${percent(part("semantic"))} semantic`,
    counted(total, "request"),
  );
}

function wrongServes(report, state) {
  const audit = state.shadow ? report.shadow_audit : report.audit;
  const title = state.shadow ? "Wrong serves, had it served" : "Wrong serves, audited";
  const waiting = audit.waiting > 0 && `${count(audit.waiting)} to review`;
  if (!audit.judged) {
    const next =
      state.audit_rate || state.shadow
        ? "No semantic hit has been sampled yet"
        : ["Start with ", el("code", "--audit-rate 0.05"), " to measure it on your traffic"];
    return tile("wrong-serves", title, "–", null, waiting ? `None judged yet, ${waiting}` : next);
  }
  const [low, high] = audit.interval;
  const bound = state.max_wrong_rate;
  const at = (rate) => share(rate / Math.min(1.15 * Math.max(high, bound ?? 0), 1));
  const judges = Object.keys(audit.judged_by).map(labeller).join(" and ");
  return tile(
    "wrong-serves",
    title,
    smallPercent(audit.rate),
    [
      el("i.interval", { style: { left: at(low), width: at(high - low) } }),
      el("i.estimate", { style: { left: at(audit.rate) } }),
      bound && el("i.bound", { title: "The budget", style: { left: at(bound) } }),
    ],
    `95% interval ${smallPercent(low)} to ${smallPercent(high)}${bound ? ` · budget ${smallPercent(bound)}` : ""}`,
    `${count(audit.wrong)} of ${counted(audit.judged, "sample")}, judged by ${judges}`,
    waiting,
  );
}

function prefixCache({ prefix_cache_hit_rate: rate, spent }) {
  return tile(
    "prefix-cache",
    "Provider's prefix cache",
    rate === null ? "–" : percent(rate),
    segment("miss", rate),
    rate === null
      ? "The provider has not reported any"
      : `It served ${compact(spent.cached_input_tokens)} of the input tokens that went upstream`,
  );
}

export function showTiles({ report, state }) {
  fill(
    $("#tiles"),
    savings(report, state.shadow),
    hitRate(report, state.shadow),
    wrongServes(report, state),
    prefixCache(report),
  );
}

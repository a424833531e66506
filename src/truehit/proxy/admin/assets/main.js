import { get, hasToken, session, setToken, takeTokenFromLink } from "./api.js";
import { showChart } from "./chart.js";
import { $, choice, el, fill } from "./dom.js";
import { setUpEntries } from "./entries.js";
import { probability, smallPercent } from "./format.js";
import { setUpPairs } from "./pairs.js";
import { showTables } from "./tables.js";
import { showTiles } from "./tiles.js";

const REFRESH_MS = 5000;

let shown;
let pending;
const range = choice($("#range"), changeRange, new URLSearchParams(location.search).get("range"));
const unit = choice($("#unit"), () => shown && showChart(shown, unit()));
const loadPairs = setUpPairs(loadOverview);
const loadEntries = setUpEntries(() => [loadOverview(), loadPairs()]);

function changeRange() {
  history.replaceState(null, "", `?range=${range()}`);
  loadOverview();
}

function showState(state) {
  const tightened = state.threshold > state.base_threshold;
  fill(
    $("#status"),
    state.shadow ? el("span.chip.warn", "Shadow mode: nothing is served") : el("span.chip.good", "Serving"),
    state.threshold === null
      ? el("span.chip", state.semantic ? "Exact hits only, until the models load" : "Exact hits only")
      : el(
          tightened ? "span.chip.warn" : "span.chip",
          `Threshold ${probability(state.threshold)}`,
          tightened && ", raised by the budget",
        ),
    state.audit_rate > 0 && el("span.chip", `Auditing ${smallPercent(state.audit_rate)}`),
  );
  showNotices(Object.entries(state.faults).map(([part, cause]) => `${part} failed. ${cause}`));
}

function showNotices(texts) {
  fill(
    $("#notices"),
    texts.map((text) => el("p.notice", text)),
  );
}

async function loadOverview() {
  const asked = (pending = get("overview", { range: range(), utc_offset: -new Date().getTimezoneOffset() }));
  const overview = await asked.catch((error) => error);
  if (asked !== pending) return;
  pending = null;
  if (overview instanceof Error)
    return showNotices(hasToken() ? [`${overview.message} The figures may be out of date.`] : []);
  shown = overview;
  $("#welcome").hidden = overview.report.requests.total > 0;
  showState(overview.state);
  showTiles(overview);
  showChart(overview, unit());
  showTables(overview);
}

function enter() {
  takeTokenFromLink();
  $("main").hidden = $("#range").hidden = !hasToken();
  $("#sign-in").hidden = hasToken();
  if (hasToken()) for (const load of [loadOverview, loadPairs, loadEntries]) load();
}

function refresh() {
  if (!hasToken() || document.hidden || pending) return;
  loadOverview();
  // A list with rows stays still, so that no pair moves away under a click or a key.
  if (!$("#pairs .row")) loadPairs();
  if (!$("#entries .row") && !$("#entries [type=search]").value) loadEntries();
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(event.target.token.value.trim());
  event.target.reset();
  enter();
};
session.addEventListener("refused", () => {
  $("#sign-in-problem").textContent = "That is not this proxy's token.";
  enter();
});
addEventListener("hashchange", enter);
const base = new URL(".", location).href;
$("#base-urls").textContent = `export OPENAI_BASE_URL=${base}v1\nexport ANTHROPIC_BASE_URL=${base.slice(0, -1)}`;
setInterval(refresh, REFRESH_MS);
enter();

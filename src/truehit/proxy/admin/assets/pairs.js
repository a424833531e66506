import { post } from "./api.js";
import { $, choice, el, fill, toast } from "./dom.js";
import { ago, labeller, probability, reason } from "./format.js";
import { answers, pagedList } from "./list.js";

const WHEN_EMPTY = {
  served: ["No semantic hits yet", "When a reworded question gets a cached answer, both questions appear here."],
  refused: ["No refusals yet", "When the judge turns down a similar question, its reason appears here."],
  review: ["Nothing to review", "With --audit-rate or --shadow, random samples wait here until they are judged."],
  audited: ["Nothing audited yet", "Samples that a person or the LLM judge has judged appear here."],
};

function questions(diff) {
  const side = (pieces) =>
    el(
      "dd",
      { dir: "auto" },
      pieces.map(([text, differs]) => {
        const words = text.trimStart();
        return differs && words ? [text.slice(0, -words.length), el("mark", words)] : text;
      }),
    );
  return el("dl.questions", el("dt", "New"), side(diff.q_new), el("dt", "Cached"), side(diff.q_cached));
}

function scores({ reason: why, probability: p, cosine }) {
  const judged = ["model", "llm"].includes(why);
  return [
    el("span", judged ? `${reason(why)} gives ${probability(p)}` : reason(why)),
    cosine !== null && el("span", `Cosine ${cosine.toFixed(2)}`),
  ];
}

function outcome({ kind, shadow }) {
  if (kind === "refused") return el("span.chip", "Refused");
  if (kind === "probe") return el("span.chip.warn", "Held back");
  return el("span.chip.good", shadow ? "Would serve" : "Served");
}

function pairRow(pair, onMark) {
  const isSample = ["sample", "probe"].includes(pair.kind);
  const { panel, toggle } = answers(
    { "Cached answer": pair.cached_answer, "Provider's fresh answer": pair.fresh_answer },
    isSample && pair.label === null,
  );
  const signature = el("span");
  const buttons = [true, false].map((right) =>
    el(
      right ? "button.right" : "button.wrong",
      { title: `The cached answer is ${right ? "right" : "wrong"} for the new question`, onclick: () => mark(right) },
      right ? "Right answer" : "Wrong answer",
    ),
  );

  function showLabel(label, by) {
    buttons.forEach((button, index) => (button.ariaPressed = label === !index));
    signature.hidden = label === null;
    signature.textContent = label === null ? "" : `Marked ${label ? "right" : "wrong"} by ${labeller(by)}`;
  }

  async function mark(right) {
    try {
      await post("mark", { id: pair.id, right });
    } catch (error) {
      return toast(error.message);
    }
    showLabel(right, "operator");
    toast(right ? "Marked as a right answer." : "Marked wrong. This pair will not be served again.");
    onMark();
  }

  showLabel(pair.label, pair.labelled_by);
  const context = [pair.model, pair.namespace, ago(pair.created)].map((fact) => fact && el("span", fact));
  const facts = el("p.facts", outcome(pair), scores(pair), context, signature, toggle);
  return el("li.row", { tabIndex: 0 }, questions(pair.diff), el("div.actions", buttons), facts, panel);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, dialog")) return;
  const rows = [...document.querySelectorAll("#pairs .row")];
  const current = event.target.closest("#pairs .row");
  const move = (by) => {
    const next = rows[current ? rows.indexOf(current) + by : 0];
    next?.focus();
    if (next === rows.at(-1)) $("#pairs .more:not([hidden])")?.click();
  };
  const key = event.key.toLowerCase();
  const button = { r: ".right", w: ".wrong", a: ".link" }[key];
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (current && button && !event.repeat) $(button, current)?.click();
}

async function tryPair(event) {
  event.preventDefault();
  try {
    const verdict = await post("judge", Object.fromEntries(new FormData(event.target)));
    const chip = verdict.served ? el("span.chip.good", "Would serve") : el("span.chip.bad", "Would refuse");
    fill(
      $("#verdict"),
      questions(verdict.diff),
      el("p.facts", chip, scores(verdict), el("span", `Threshold ${probability(verdict.threshold)}`)),
    );
  } catch (error) {
    fill($("#verdict"), el("p.bad", error.message));
  }
}

export function setUpPairs(onMark) {
  const view = choice($("#view"), () => load());
  const load = pagedList($("#pairs"), "decisions", {
    query: () => ({ view: view() }),
    row: (pair) => pairRow(pair, onMark),
    whenEmpty: () => WHEN_EMPTY[view()],
  });
  document.addEventListener("keydown", onKey);
  $("#try").onsubmit = tryPair;
  return load;
}

import { post } from "./api.js";
import { $, el, toast } from "./dom.js";
import { ago, counted } from "./format.js";
import { answers, pagedList } from "./list.js";

const TYPING_PAUSE_MS = 200;

async function purge(filters) {
  const { removed } = await post("purge", filters);
  toast(`Removed ${counted(removed, "entry", "entries")}.`);
}

function entryRow(entry, onPurge) {
  const { panel, toggle } = answers({ "Cached answer": entry.answer });
  const remove = el("button.danger", "Remove");
  const question = entry.question
    ? el("p.question", { dir: "auto" }, entry.question)
    : el("p.muted", "For exact hits only, so its question is not kept");
  const facts = [entry.model, entry.namespace, entry.protocol, ago(entry.created)].map(
    (fact) => fact && el("span", fact),
  );
  const row = el("li.row", question, el("div.actions", remove), el("p.facts", facts, toggle), panel);
  remove.onclick = () =>
    purge({ id: entry.id })
      .then(() => row.remove())
      .then(onPurge, (error) => toast(error.message));
  return row;
}

function setUpPurgeDialog(onPurge) {
  const [dialog, form] = [$("#purge"), $("#purge form")];
  const filters = () => [...new FormData(form)].map(([name, text]) => [name, text.trim()]).filter(([, text]) => text);
  form.oninput = () => {
    $(".confirm", form).textContent = filters().length ? "Purge what matches" : "Purge everything";
    $(".bad", form).textContent = "";
  };
  $("#open-purge").onclick = () => {
    form.reset();
    form.oninput();
    dialog.showModal();
  };
  $(".cancel", form).onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!filters().length && !confirm("Remove every cached answer, and every pair that you have not exported?")) return;
    try {
      await purge(filters().length ? Object.fromEntries(filters()) : { all: true });
    } catch (error) {
      $(".bad", form).textContent = error.message;
      return;
    }
    dialog.close();
    onPurge();
  };
}

export function setUpEntries(onPurge) {
  const search = $("#entries [type=search]");
  const load = pagedList($("#entries"), "entries", {
    query: () => ({ search: search.value }),
    row: (entry) => entryRow(entry, onPurge),
    whenEmpty: ({ next }) => {
      if (!search.value.trim())
        return ["The cache is empty", "Each complete answer from the provider is kept here until it expires."];
      return next
        ? ["No match among the newest entries", "Show more to search older ones."]
        : ["No match", "Every word must be in the question, the model or the namespace."];
    },
  });
  let typing;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(load, TYPING_PAUSE_MS);
  };
  setUpPurgeDialog(() => [load(), onPurge()]);
  return load;
}

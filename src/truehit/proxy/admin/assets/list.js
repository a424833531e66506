import { get } from "./api.js";
import { $, el, empty, fill } from "./dom.js";

const FIRST_PAGE = 6;
const LATER_PAGES = 30;

/** Fills a card's list from the API, a page at a time. Returns a function that loads it afresh. */
export function pagedList(card, path, { query, row, whenEmpty }) {
  const [list, more] = [$(".rows", card), $(".more", card)];
  let latest;

  async function load(after) {
    const paging = after ? { after, limit: LATER_PAGES } : { limit: FIRST_PAGE };
    const asked = (latest = get(path, { ...query(), ...paging }));
    const page = await asked.catch((error) => ({ items: [], next: after, error }));
    if (asked !== latest) return; // A slow reply must not replace a later one.
    const rows = [...(after ? list.querySelectorAll(".row") : []), ...page.items.map(row)];
    const message = page.error
      ? ["This list could not be loaded", page.error.message]
      : !rows.length && whenEmpty(page);
    const focused = document.activeElement;
    fill(list, rows, message && el("li", empty(...message)));
    if (rows.includes(focused)) focused.focus({ preventScroll: true });
    more.hidden = !page.next;
    more.onclick = () => load(page.next);
  }

  $(".refresh", card).onclick = () => load();
  return () => load();
}

/** A row's answers, and the button that shows or hides them. */
export function answers(byTitle, open = false) {
  const boxes = Object.entries(byTitle).map(
    ([title, text]) => text && el("div", el("dt", title), el("dd", { dir: "auto" }, text)),
  );
  const panel = el("dl.answers", { hidden: !open }, boxes);
  const toggle = el("button.link", { ariaExpanded: open }, panel.children.length > 1 ? "Answers" : "Answer");
  toggle.onclick = () => (toggle.ariaExpanded = !(panel.hidden = !panel.hidden));
  return panel.children.length ? { panel, toggle } : {};
}

const number = (options) => new Intl.NumberFormat("en", options).format;
const dollars = (options) => number({ style: "currency", currency: "USD", ...options });
const cents = dollars();
const fractionsOfCents = dollars({ maximumSignificantDigits: 2 });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export const count = number();
export const compact = number({ notation: "compact", maximumSignificantDigits: 3 });
export const compactMoney = dollars({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = number({ style: "percent", maximumFractionDigits: 1 });
export const smallPercent = number({ style: "percent", maximumSignificantDigits: 2 });
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export function money(amount) {
  if (amount === null) return "unknown";
  return amount && Math.abs(amount) < 0.01 ? fractionsOfCents(amount) : cents(amount || 0);
}

/** Rounded down, so that only certainty reads as 1. */
export const probability = (p) => (Math.floor(p * 1e4 + 1e-6) / 1e4).toFixed(4);

export function duration(seconds) {
  return seconds < 1 ? `${+(seconds * 1000).toPrecision(2)} ms` : `${+seconds.toPrecision(2)} s`;
}

export function ago(time) {
  const seconds = Date.now() / 1000 - time;
  const [unit, length] =
    [
      ["day", 86400],
      ["hour", 3600],
      ["minute", 60],
    ].find(([, each]) => seconds >= each) ?? [];
  return unit ? relative.format(-Math.floor(seconds / length), unit) : "just now";
}

export function labeller(name) {
  return { operator: "an operator", caller: "the caller" }[name] ?? name.replace(/^llm:/, "");
}

const REASONS = {
  "model": "The judge's model",
  "llm": "The LLM judge",
  "plain-rewording": "A plain rewording",
  "marked-wrong": "Marked wrong before",
  "below-retrieval-floor": "Too far apart to be a candidate",
  "language": "Not in English",
  "number": "The numbers differ",
  "identifier": "The identifiers differ",
  "symbol": "The symbols differ",
  "quotation": "The quoted text differs",
  "negation": "One negates the other",
  "word-order": "The roles are swapped",
  "dangling-reference": "Refers to something unseen",
  "present-moment": "About the present moment",
  "random-or-new": "Asks for something random or new",
  "too-long": "Too long to judge",
  "no-candidate": "Nothing similar was cached",
  "temperature": "Temperature above 0",
  "other-path": "Not a cacheable endpoint",
  "wrong-rate-budget": "Held back by the budget",
  "shadow-exact": "Exact hit, in shadow mode",
  "shadow-semantic": "Semantic hit, in shadow mode",
  "refused-model": "Refused by the judge's model",
};

export function reason(slug) {
  if (Object.hasOwn(REASONS, slug)) return REASONS[slug];
  if (slug.startsWith("refused-")) return `Refused: ${reason(slug.slice(8)).replace(/^./, (c) => c.toLowerCase())}`;
  return slug.replaceAll("-", " ").replace(/^./, (c) => c.toUpperCase());
}

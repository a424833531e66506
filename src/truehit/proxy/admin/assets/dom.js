// Strings only ever become text nodes here, so no prompt can turn into markup.

export const $ = (selector, within = document) => within.querySelector(selector);

/** el("p.muted", {title: "x"}, "text", child). Children that are null or false are left out. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style, dataset, ...properties } = children.shift();
    Object.assign(node, properties);
    Object.assign(node.style, style);
    Object.assign(node.dataset, dataset);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const empty = (title, hint) => el("p.empty", el("b", title), hint);
export const dot = (series) => el("i.dot", { dataset: { series } });
export const share = (part) => `${part * 100}%`;

/** Makes a group of buttons a choice of one, and returns a function that reads the choice. */
export function choice(group, onChange, first) {
  const buttons = [...group.children];
  const pressed = () => buttons.find((button) => button.ariaPressed === "true");
  const press = (chosen) => buttons.forEach((button) => (button.ariaPressed = button === chosen));
  press(buttons.find((button) => button.value === first) ?? pressed());
  for (const button of buttons) {
    button.onclick = () => {
      press(button);
      onChange();
    };
  }
  return () => pressed().value;
}

let hideToast;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(hideToast);
  hideToast = setTimeout(() => fill($("#toast")), 5000);
}

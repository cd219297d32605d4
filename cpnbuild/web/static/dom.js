// Making elements. A string always becomes text, never markup.

export const byId = (id) => document.getElementById(id);

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.quiet", { title: "…", onclick }, "text", child)`. Children that are false, null or "" are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...shown(children));
  return element;
}

/** Replace an element's content. The keyboard's focus stays on whatever has the same `data-key`. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...shown(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function bar(share) {
  const filled = h("span");
  filled.style.width = `${100 * share}%`;
  return h("span.bar", { "aria-hidden": true }, filled);
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A table whose headings start with > where a column holds numbers. */
export function table(heads, rows) {
  const cell = (tag, column, content) => h(heads[column].startsWith(">") ? `${tag}.number` : tag, {}, content);
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, heads.map((head, column) => cell("th", column, head.replace(/^>/, ""))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((content, column) => cell("td", column, content))))),
  );
}

const MOST_ROWS = 500;

/** Say how much of a list is left out, and offer a longer one through `grow(length)`. */
export function more(left, length, grow) {
  if (!left) return null;
  const words = `${left.toLocaleString("en")} more`;
  if (length >= MOST_ROWS) return h("p.more.quiet", {}, words);
  const onclick = () => grow(Math.min(length * 3, MOST_ROWS));
  return h("p.more", {}, h("button.link", { "data-key": "more", onclick }, `${words}…`));
}

/** Let the up and down keys walk through the elements that match, within a container. */
export function walkWithArrows(container, selector) {
  container.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !event.target.matches(selector)) return;
    const all = [...container.querySelectorAll(selector)];
    all[all.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  });
}

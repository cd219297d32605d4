// The drawing on its scrolling surface: zooming, and keeping one's place when it is replaced.

import { byId } from "./dom.js";

const [LEGIBLE, LARGEST_FIT, ZOOM_STEP, MARGIN] = [0.9, 1.4, 1.25, 24];
const surface = byId("drawing");
let zoom = null;

const picture = () => surface.querySelector("svg");

export const shapeOf = (name, kinds) =>
  [...surface.querySelectorAll("[data-kind]")].find((each) => each.dataset.name === name && kinds.includes(each.dataset.kind));

function fitting() {
  const { width, height } = picture().viewBox.baseVal;
  return Math.min((surface.clientWidth - MARGIN) / width, (surface.clientHeight - MARGIN) / height, LARGEST_FIT);
}

const scale = () => zoom ?? Math.max(fitting(), LEGIBLE);

function resize() {
  const svg = picture();
  if (!svg || !surface.clientWidth) return;
  const middle = (offset, view, whole) => (surface[offset] + surface[view] / 2) / surface[whole];
  const [across, down] = [middle("scrollLeft", "clientWidth", "scrollWidth"), middle("scrollTop", "clientHeight", "scrollHeight")];
  const factor = scale();
  svg.setAttribute("width", svg.viewBox.baseVal.width * factor);
  svg.setAttribute("height", svg.viewBox.baseVal.height * factor);
  surface.scrollTo(across * surface.scrollWidth - surface.clientWidth / 2, down * surface.scrollHeight - surface.clientHeight / 2);
}

export function resetZoom() {
  zoom = null;
}

/** Show the server's SVG, which is parsed as XML and holds no script, and make its shapes reachable by keyboard. */
export function showPicture(text) {
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  for (const shape of svg.querySelectorAll("[data-kind]")) {
    shape.setAttribute("tabindex", -1);
    shape.setAttribute("role", "button");
    if (shape.dataset.kind !== "variable") shape.setAttribute("aria-expanded", shape.dataset.kind === "open");
  }
  svg.querySelector("[data-kind]")?.setAttribute("tabindex", 0);
  surface.replaceChildren(svg);
  resize();
}

/** The nearest shape in the direction of an arrow key. An open group stands at its heading. */
function neighbour(from, [right, down]) {
  const place = (shape) => {
    const { x, y, width, height } = (shape.querySelector("text") ?? shape).getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };
  const [x, y] = place(from);
  let [best, nearest] = [null, Infinity];
  for (const shape of surface.querySelectorAll("[data-kind]")) {
    const [dx, dy] = place(shape).map((value, axis) => value - (axis ? y : x));
    const [ahead, aside] = [dx * right + dy * down, Math.abs(dx * down + dy * right)];
    if (ahead > 2 && ahead + 3 * aside < nearest) [best, nearest] = [shape, ahead + 3 * aside];
  }
  return best;
}

/** `onActivate(shape)` is called on a click, Enter or Space. */
export function startCanvas(onActivate) {
  const zoomTo = (wanted) => () => {
    if (!picture()) return;
    zoom = Math.min(Math.max(wanted(), 0.02), 4);
    resize();
  };
  byId("larger").addEventListener("click", zoomTo(() => scale() * ZOOM_STEP));
  byId("smaller").addEventListener("click", zoomTo(() => scale() / ZOOM_STEP));
  byId("fit").addEventListener("click", zoomTo(fitting));
  addEventListener("resize", resize);
  surface.addEventListener("click", ({ target }) => target.closest("[data-kind]") && onActivate(target.closest("[data-kind]")));
  surface.addEventListener("focusin", ({ target }) => {
    if (!target.matches("[data-kind]")) return;
    surface.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    target.setAttribute("tabindex", 0);
  });
  surface.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!event.target.matches("[data-kind]") || event.altKey) return;
    if (direction) neighbour(event.target, direction)?.focus();
    else if (event.key === "Enter" || event.key === " ") onActivate(event.target);
    else return;
    event.preventDefault();
  });
}

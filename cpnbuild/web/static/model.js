// The Model view: which groups are unfolded, and which variable is picked.

import { address, latest } from "./api.js";
import { resetZoom, shapeOf, showPicture, startCanvas } from "./canvas.js";
import { byId, count, fill, h } from "./dom.js";
import { searchBox } from "./search.js";
import { served } from "./served.js";
import { showVariable } from "./variable.js";

const GROUPS = ["open", "folded"];
const run = latest([byId("drawing")], (message) => fill(byId("too-much"), h("p.notice.odd", {}, message)));
let [site, drawn, unfolded, picked] = [null, null, null, null];

function markPicked() {
  byId("drawing").querySelector("[aria-current]")?.removeAttribute("aria-current");
  shapeOf(picked, ["variable"])?.setAttribute("aria-current", true);
}

const centre = (shape) => shape?.scrollIntoView({ block: "center", inline: "center" });

/** A drawing that is refused as too large leaves the last one, and what is unfolded, as they were. */
function draw(request, then = () => {}) {
  const model = served.site;
  run(async (ask) => {
    const answer = await ask(address(model.name, "drawing"), request);
    [drawn, unfolded] = [model, answer.unfolded];
    fill(byId("too-much"));
    byId("legend").textContent = `${answer.legend} Click a group to fold or unfold it.`;
    showPicture(answer.svg);
    markPicked();
    then();
  });
}

function pick(name) {
  picked = name;
  byId("variable").scrollTo(0, 0);
  showVariable(name, goTo);
  markPicked();
}

function goTo(name) {
  pick(name);
  const show = () => centre(shapeOf(name, ["variable"]));
  if (shapeOf(name, ["variable"])) show();
  else draw({ unfolded, reveal: name }, show);
}

function activate({ dataset: { kind, name } }) {
  if (kind === "variable") return pick(name);
  draw({ unfolded: kind === "open" ? unfolded.filter((each) => each !== name) : [...unfolded, name] }, () => {
    shapeOf(name, GROUPS)?.focus({ preventScroll: true });
    centre(shapeOf(name, GROUPS));
  });
}

export function showModel() {
  const model = served.site;
  if (model.name !== site) {
    [site, drawn, unfolded, picked] = [model.name, null, null, null];
    fill(byId("drawing"));
    resetZoom();
  }
  byId("size").textContent = ["variable", "disease", "test"].map((noun) => count(model[`${noun}s`], noun)).join(" · ");
  if (JSON.stringify(model) !== JSON.stringify(drawn)) draw({ unfolded });
  showVariable(picked, goTo);
}

export function startModel() {
  startCanvas(activate);
  searchBox(byId("look"), {
    sites: () => [served.site],
    testsFirst: false,
    noteOf: (field) => field.role,
    onPick: (field) => goTo(field.name),
  });
  byId("refold").addEventListener("click", () => {
    resetZoom();
    draw({});
  });
}

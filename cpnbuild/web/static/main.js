// Starts each part, and refreshes the view in sight whenever the patient or a model changes.

import { startCases } from "./cases.js";
import { showConsultation, startConsultation } from "./consultation.js";
import { byId } from "./dom.js";
import { showFindings, startFindings } from "./findings.js";
import { startKeys } from "./keys.js";
import { showModel, startModel } from "./model.js";
import { patient } from "./patient.js";
import { served, watchModels } from "./served.js";
import { showSites } from "./sites.js";

const VIEWS = new Map([
  ["consultation", showConsultation],
  ["model", showModel],
  ["sites", showSites],
]);

function refresh() {
  const view = VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "consultation";
  document.body.dataset.view = view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  for (const panel of document.querySelectorAll("[data-in]")) panel.hidden = !panel.dataset.in.includes(view);
  showFindings();
  if (served.site) VIEWS.get(view)();
}

for (const start of [startFindings, startCases, startConsultation, startModel, startKeys]) start();
patient.onChange(refresh);
addEventListener("hashchange", refresh);
refresh();
byId("add").focus();
watchModels(refresh);

// The Sites view: one patient at two sites, and what differs between their models.

import { address, latest } from "./api.js";
import { bar, byId, fill, h, more, table } from "./dom.js";
import { describeFindings } from "./findings.js";
import { patient } from "./patient.js";
import { served } from "./served.js";
import { testList } from "./tests.js";

const lengths = { diseases: 10, features: 10 };
const runner = (id) => latest([byId(id)], (message) => fill(byId(id), h("p.notice.bad", {}, message)));
const [runPatient, runModels] = [runner("compared"), runner("differences")];
let shownPair = "";

const grow = (list) => (length) => {
  lengths[list] = length;
  showSites();
};

function warnings({ name, findings, accuracy }) {
  const unused = findings.filter(({ problem }) => problem);
  const problems = unused.slice(0, 3).map(({ problem }) => h("p", {}, problem));
  return [
    unused.length > 0 && h("div.notice.bad", {}, h("strong", {}, `${unused.length} not used at ${name}:`), problems),
    accuracy && h("p.notice.plain", {}, `Probabilities at ${name} ${accuracy}`),
  ];
}

function showPatient({ sites, diseases, disease_count: total }) {
  const [here, there] = sites.map(({ findings }) => findings);
  // A finding that only the other site can use is described by that site, under a warning.
  describeFindings(here.map((finding, index) => (finding.field ? finding : { ...finding, field: there[index].field })));
  const cell = (chance) =>
    chance ? h("span.chance", {}, bar(chance.probability), h("span.percent", {}, chance.percent)) : h("span.quiet", {}, "not modelled");
  fill(
    byId("compared"),
    sites.map(warnings),
    table(
      ["Disease", ...sites.map(({ name }) => `>${name}`)],
      diseases.map(({ title, sites: chances }) => [title, ...chances.map(cell)]),
    ),
    more(total - diseases.length, diseases.length, grow("diseases")),
    h("div.pair", {}, sites.map(({ name, tests }) => h("div", {}, h("h3", {}, `Next at ${name}`), testList(tests)))),
  );
}

function showModels({ summary, sections, more: left }) {
  fill(
    byId("differences"),
    h("p.summary", {}, `From ${served.site.name} to ${served.other.name}. ${summary.join(" ")}`),
    sections.map(({ heading, lines }) => [h("h3", {}, heading), h("ul.changes", {}, lines.map((line) => h("li", {}, line)))]),
    more(left, lengths.features, grow("features")),
  );
}

export function showSites() {
  const { site, other } = served;
  document.body.classList.toggle("one-site", !other);
  if (!other) {
    const command = h("code", {}, "cpnbuild serve median_north median_south");
    runPatient(async () => fill(byId("compared"), h("p.empty", {}, "To compare sites, serve two or more: ", command)));
    return;
  }
  const request = { findings: patient.plain(), top: lengths.diseases };
  runPatient(async (ask) => showPatient(await ask(address(site.name, "comparison", other.name), request)));
  const pair = JSON.stringify([site, other, lengths.features]);
  if (pair === shownPair) return;
  shownPair = "";
  runModels(async (ask) => {
    showModels(await ask(`${address(site.name, "difference", other.name)}?top=${lengths.features}`));
    shownPair = pair;
  });
}

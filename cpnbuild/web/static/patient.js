// The findings, with undo. They live in this page's memory and nowhere else.
// Each is its text as typed and the unit that stood beside it, so it means the same at every site.

let findings = new Map();
let saved = findings;
const past = [];
const future = [];
const listeners = [];

function move(from, to) {
  if (!from.length) return;
  to.push(findings);
  findings = from.pop();
  listeners.forEach((listener) => listener());
}

function become(next) {
  future.length = 0;
  move([next], past);
}

const each = (part) => Object.fromEntries([...findings].map(([name, finding]) => [name, finding[part]]));

export const patient = {
  get findings() {
    return findings;
  },
  get canUndo() {
    return past.length > 0;
  },
  get canRedo() {
    return future.length > 0;
  },
  get unsaved() {
    return findings.size > 0 && findings !== saved;
  },
  request: () => ({ findings: each("text"), units: each("unit") }),
  /** Enter or change a finding. An empty text removes it. */
  set(name, text, unit) {
    if (text === (findings.get(name)?.text ?? "")) return;
    const next = new Map(findings);
    next.delete(name);
    become(text ? next.set(name, { text, unit }) : next);
  },
  replace(texts, units = {}) {
    const unitOf = new Map(Object.entries(units));
    become(new Map(Object.entries(texts).map(([name, text]) => [name, { text, unit: unitOf.get(name) ?? "" }])));
  },
  markSaved(which = findings) {
    saved = which;
  },
  undo: () => move(past, future),
  redo: () => move(future, past),
  onChange: (listener) => listeners.push(listener),
};

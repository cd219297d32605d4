// The findings, as typed, with undo. They live in this page's memory and nowhere else.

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
  plain: () => Object.fromEntries(findings),
  /** Enter or change a finding. An empty text removes it. */
  set(name, text) {
    if (text === (findings.get(name) ?? "")) return;
    const next = new Map(findings);
    next.delete(name);
    become(text ? next.set(name, text) : next);
  },
  replace: (plain) => become(new Map(Object.entries(plain))),
  markSaved(which = findings) {
    saved = which;
  },
  undo: () => move(past, future),
  redo: () => move(future, past),
  onChange: (listener) => listeners.push(listener),
};

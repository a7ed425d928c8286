// The table of every op.

import { secondsText } from "./format.js";
import { kindOfTensor, opModule, opName, placeText, run, shapesText, textAt } from "./run.js";
import { selectOp, state } from "./state.js";
import { VirtualTable } from "./table.js";

export function logPanel() {
  const { ops, tensors } = run;
  const hasStats = tensors.stats.some(Boolean);
  const columns = [
    [["#", "quiet", true], String],
    [["Op", "strong"], opName],
    [["Inputs", "shape"], (op) => shapesText(dataInputs(op))],
    [["Outputs", "shape"], (op) => (op in ops.errors ? "raised" : shapesText(ops.outputs(op)))],
    [["Module", "plain"], opModule],
    [["Line", "quiet"], (op) => placeText(ops.place[op])],
    ops.seconds && [
      ["Time", "plain", true],
      (op) => (ops.seconds[op] ? secondsText(ops.seconds[op]) : ""),
    ],
    hasStats && [
      ["First output's values", "plain"],
      (op) => textAt(tensors.stats[ops.outputs(op)[0]] ?? 0),
    ],
  ].filter(Boolean);
  const isSuspect = (op) => ops.outputs(op).some((tensor) => tensors.notFinite.has(tensor));
  const table = new VirtualTable({
    label: "Log",
    columns: columns.map(([column]) => column),
    count: ops.count,
    cellsOf: (op) => columns.map(([, textOf]) => textOf(op)),
    toneOf: (op) => (op in ops.errors ? "error" : isSuspect(op) ? "notice" : ""),
    choose: selectOp,
  });
  return { element: table.element, refresh: () => table.mark(...selectedOps()) };
}

/** Weights would crowd out the data, so they show only where they are all there is. */
function dataInputs(op) {
  const all = run.ops.inputs(op);
  const data = all.filter((tensor) => !["parameter", "buffer"].includes(kindOfTensor(tensor).role));
  return data.length && !(op in run.ops.errors) ? data : all;
}

/** Return the first and the last op of the selection, or -1 for both. */
export function selectedOps() {
  const { graph, box, op, call } = state;
  if (op >= 0) return [op, op];
  if (call >= 0) return [run.calls.start[call], run.calls.start[call] + run.calls.length[call] - 1];
  const ops = box ? [...graph.opsIn(box)] : [];
  return [ops[0] ?? -1, ops.at(-1) ?? -1];
}

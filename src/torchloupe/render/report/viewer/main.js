// Starting the viewer. If that fails, the plain summary stays in its place.

import { setUpColoring } from "./coloring.js";
import { setUpDetails } from "./details.js";
import { byId } from "./dom.js";
import { setUpDrawer } from "./drawer.js";
import { graphNamed } from "./graph.js";
import { setUpHeader } from "./header.js";
import { setUpKeyboard } from "./keyboard.js";
import { restoreFromAddress, setUpLink } from "./link.js";
import { loadRun, run } from "./run.js";
import { setUpSearch } from "./search.js";
import { setUpStage } from "./stage.js";
import { selectFinding, state, update } from "./state.js";

function showViewer(isShown) {
  byId("app").hidden = !isShown;
  byId("plain").hidden = isShown;
}

async function startViewer() {
  byId("plain").hidden = true;
  await loadRun();
  showViewer(true);
  setUpHeader();
  setUpColoring();
  // The drawer comes before the stage, which needs to know how much room is left.
  setUpDrawer();
  setUpStage();
  setUpDetails();
  setUpSearch();
  setUpKeyboard();
  setUpLink();
  if (restoreFromAddress()) return;
  state.graph = graphNamed("forward");
  state.tab = run.findings.length ? "findings" : state.graph.missing ? "summary" : "";
  if (run.findings.length) selectFinding(0);
  else update({});
}

startViewer().catch((error) => {
  showViewer(false);
  byId("excuse").textContent = `The viewer could not start (${error}). This is the summary.`;
  throw error;
});

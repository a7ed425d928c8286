// Keeping the view in the page's address, so that a link or a reload restores it.

import { canColorBy } from "./coloring.js";
import { byId, toast } from "./dom.js";
import { TABS } from "./drawer.js";
import { graphNamed, setOpen } from "./graph.js";
import { run } from "./run.js";
import { follow, state, update } from "./state.js";

// A notebook's frame has no address of its own.
const hasAddress = location.protocol !== "about:";

function fragment() {
  const { graph, box, op, call, finding, color, tab } = state;
  const toggled = graph.boxes.filter((each) => each.isOpen !== graph.overview.has(each.id));
  const numbers = Object.entries({ box: box?.id, op, call, finding }).filter(([, n]) => n >= 0);
  const texts = { graph: graph.name, color, tab, toggled: toggled.map(({ id }) => id).join("-") };
  return `#${new URLSearchParams([...Object.entries(texts).filter(([, text]) => text), ...numbers])}`;
}

function writeAddress() {
  try {
    history.replaceState(null, "", fragment());
  } catch {
    // Browsers refuse this in sandboxed previews, and when it comes too often.
  }
}

export function setUpLink() {
  byId("link").hidden = !hasAddress;
  if (!hasAddress) return;
  follow(writeAddress);
  addEventListener("hashchange", restoreFromAddress);
  byId("link").addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(location.href);
      toast("Copied a link to this selection.");
    } catch {
      toast("The address bar has the link to this selection.");
    }
  });
}

/** Return whether the address described a view. Whatever in it does not fit is ignored. */
export function restoreFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!Object.hasOwn(run.graphs, given.get("graph"))) return false;
  const graph = graphNamed(given.get("graph"));
  const indexInto = (name, list) => {
    const index = /^\d+$/.test(given.get(name)) ? Number(given.get(name)) : -1;
    return index < list.length ? index : -1;
  };
  const toggled = new Set(given.get("toggled")?.split("-"));
  for (const box of graph.boxes)
    setOpen(box, graph.overview.has(box.id) !== toggled.has(`${box.id}`));
  const view = {
    graph,
    box: graph.boxes[indexInto("box", graph.boxes)] ?? null,
    op: indexInto("op", run.ops.name),
    call: indexInto("call", run.calls.start),
    finding: graph.name === "forward" ? indexInto("finding", run.findings) : -1,
    color: canColorBy(given.get("color")) ? given.get("color") : "family",
    tab: Object.hasOwn(TABS, given.get("tab")) ? given.get("tab") : "",
  };
  update(view, true);
  return true;
}

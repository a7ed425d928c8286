// Saving the graph, as it is now opened and coloured, as an SVG file that stands alone.

import { byId, html, svg } from "./dom.js";
import { run } from "./run.js";
import { state } from "./state.js";

const PAINT = [
  "fill",
  "fill-opacity",
  "stroke",
  "stroke-opacity",
  "stroke-width",
  "stroke-dasharray",
];
const TYPE = ["font-family", "font-size", "font-weight", "text-anchor"];
const CAPTION_PITCH = 16;
const BORDER = 16;

/** Copy an element, with its styles as attributes, which every SVG reader understands. */
function styledCopy(element) {
  const copy = element.cloneNode(true);
  const originals = element.querySelectorAll("rect, path, circle, text");
  copy.querySelectorAll("rect, path, circle, text").forEach((part, n) => {
    const style = getComputedStyle(originals[n]);
    const names = part.tagName === "text" ? ["fill", ...TYPE] : PAINT;
    part.removeAttribute("style");
    for (const name of names) part.setAttribute(name, style.getPropertyValue(name));
  });
  for (const hint of copy.querySelectorAll("title, .header > rect")) hint.remove();
  return copy;
}

export function savePicture() {
  const { graph } = state;
  if (!graph.root) return;
  const { color: ink, backgroundColor: paper } = getComputedStyle(document.body);
  const meaning = byId("legend").querySelector(".meaning")?.textContent;
  const captions = [
    run.title,
    meaning && `Colour: ${meaning}`,
    ...run.notes,
    ...graph.notes,
    run.error[0],
  ].filter(Boolean);
  const top = BORDER + captions.length * CAPTION_PITCH;
  const longest = Math.max(...captions.map((text) => text.length)) * 7;
  const width = Math.ceil(Math.max(graph.root.shape.width, longest)) + 2 * BORDER;
  const height = graph.root.shape.height + top + BORDER;
  const font = { fill: ink, "font-family": "sans-serif", "font-size": 12 };
  const picture = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("rect", { width, height, fill: paper }),
    captions.map((text, n) =>
      svg("text", { x: BORDER, y: BORDER + 8 + n * CAPTION_PITCH, ...font }, text),
    ),
    svg("g", { transform: `translate(${BORDER} ${top})` }, styledCopy(graph.root.element)),
  );
  const file = new Blob([new XMLSerializer().serializeToString(picture)], {
    type: "image/svg+xml",
  });
  const href = URL.createObjectURL(file);
  html("a", { href, download: `${run.title.replace(/[^\w-]+/g, "_")}-${graph.name}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Boxes as SVG. Each keeps its element, so a click redraws only one box and those around it.

import { replaceContent, svg } from "./dom.js";
import { HEADER_HEIGHT, openShape, TITLE_INDENT } from "./geometry.js";
import { closedShape, FONTS, LINE_HEIGHT, TAG_GAP, TAG_PITCH } from "./sizes.js";

const ROUND_KINDS = new Set(["input", "output", "base", "key", "overwritten", "dropped"]);

/** Bring every box on show up to date, innermost first, and return the root's element. */
export function drawGraph(graph, figureOf) {
  for (const box of graph.visibleBoxes().reverse()) {
    if (box.shape) continue;
    box.shape = box.isOpen ? openShape(box) : closedShape(box, figureOf(box));
    box.element ??= svg("g", {
      id: `box-${box.id}`,
      "data-box": box.id,
      "aria-label": `${box.title} ${box.detail}`.trim(),
    });
    const look = !box.isOpen ? "node" : box.parent ? `frame ${box.kind}` : "root";
    box.element.setAttribute("class", `box ${look}`);
    box.element.setAttribute("role", box.isOpen ? "group" : "button");
    if (box.size) box.element.setAttribute("aria-expanded", box.isOpen);
    if (box.isOpen) drawOpen(box);
    else drawClosed(box);
  }
  return graph.root.element;
}

function label(text, font, attributes) {
  const element = svg("text", { class: font, ...attributes }, text);
  element.style.font = FONTS[font];
  return element;
}

function drawClosed(box) {
  const { width, height, lines, tags } = box.shape;
  const rx = ROUND_KINDS.has(box.kind) ? Math.min(20, height / 2) : 6;
  const top = (height - LINE_HEIGHT * lines.length) / 2 + 11;
  const middle = height / 2;
  const centre = width / 2 + (box.size ? 7 : 0);
  const tagTop = (height - TAG_PITCH * tags.length) / 2 + 1;
  const hint = box.size ? `Click to ${box.kind === "repeat" ? "unroll" : "open"}` : "";
  replaceContent(
    box.element,
    svg("title", {}, [box.title, box.detail, hint].filter(Boolean).join("\n")),
    box.kind === "repeat" && svg("rect", { class: "stack", x: 4, y: 4, width, height, rx }),
    svg("rect", { class: "body", width, height, rx }),
    box.size && svg("path", { class: "sign", d: `M9 ${middle}h8M13 ${middle - 4}v8` }),
    lines.map((line, n) =>
      label(line, n ? "detail" : "title", { x: centre, y: top + n * LINE_HEIGHT }),
    ),
    tags.map((tag, n) => drawTag(tag, width + TAG_GAP, tagTop + n * TAG_PITCH)),
  );
}

function drawTag({ text, kind, width }, x, y) {
  return svg(
    "g",
    { class: kind, "data-color": kind === "stub" ? "saved" : "parameter" },
    svg("rect", { x, y, width, height: TAG_PITCH - 2, rx: 8 }),
    label(text, "tag", { x: x + width / 2, y: y + 11.5 }),
  );
}

function drawOpen(box) {
  const { element, children } = box;
  const { width, height, inputs, outputs, edges } = box.shape;
  // The children stay where they are in the document, or all their text would be set again.
  for (const part of element.querySelectorAll(":scope > :not(.box)")) part.remove();
  if (!element.firstChild)
    replaceContent(
      element,
      children.map((child) => child.element),
    );
  for (const child of children) {
    child.element.setAttribute("transform", `translate(${child.x.toFixed(1)} ${child.y})`);
  }
  for (const edge of edges) edge.element = svg("path", { class: "edge", d: edge.path });
  element.prepend(
    svg(
      "g",
      { class: "edges" },
      edges.map((edge) => edge.element),
    ),
  );
  if (box.parent)
    element.prepend(svg("rect", { class: "body", width, height, rx: 8 }), drawHeader(box));
  const port = (cx, cy) => svg("circle", { class: "port", cx, cy, r: 2.5 });
  element.append(...inputs.map((x) => port(x, 0)), ...outputs.map((x) => port(x, height)));
  delete element.dataset.color;
}

function drawHeader(box) {
  const { width, title, note } = box.shape;
  return svg(
    "g",
    { class: "header" },
    svg("title", {}, "Click to close"),
    svg("rect", { width, height: HEADER_HEIGHT, rx: 8 }),
    svg("path", { class: "sign", d: "M9 13h8" }),
    label(title, "title", { x: TITLE_INDENT, y: 17 }),
    note && label(note.text, "detail", { x: note.x, y: 17 }),
  );
}

// A source line among its neighbours.

import { html } from "./dom.js";
import { range, run } from "./run.js";

const CONTEXT = 4;

export function sourceView(place) {
  if (place < 0) return null;
  const [name, within, file, line] = run.sources.places[place];
  const title = html(
    "p",
    { class: "place", title: run.sources.paths[file] },
    html("b", {}, name),
    within && ` in ${within}`,
  );
  const lines = run.sources.lines[file];
  if (!(line in lines)) {
    const reason = run.sources.hasText ? "could not be read" : "was left out of this report";
    return [title, html("p", { class: "quiet" }, `The text of this line ${reason}.`)];
  }
  const numbers = range(line - CONTEXT, line + CONTEXT + 1).filter((number) => number in lines);
  const indents = numbers.map((number) => lines[number].search(/\S/));
  const indent = Math.min(...indents.filter((width) => width >= 0));
  const rows = numbers.map((number) =>
    html(
      "div",
      { class: number === line ? "current" : undefined },
      html("span", {}, String(number)),
      html("code", {}, lines[number].slice(indent)),
    ),
  );
  return [title, html("div", { class: "source" }, rows)];
}

// The search box and its list of matches.

import { byId, html, replaceContent } from "./dom.js";
import { countText } from "./format.js";
import { findMatches, matchDetail } from "./matching.js";

const MATCHES_A_PAGE = 50;

const search = { matches: [], current: 0 };

export function setUpSearch() {
  const input = byId("search");
  input.addEventListener("input", () => {
    search.matches = input.value.trim() ? findMatches(input.value) : [];
    search.current = 0;
    listMatches();
  });
  input.addEventListener("focus", () => {
    input.select();
    listMatches();
  });
  input.addEventListener("blur", () => showMatches(false));
  input.addEventListener("keydown", onSearchKey);
  // The input must keep the focus, or the list would be gone before the click arrives.
  byId("matches").addEventListener("mousedown", (event) => event.preventDefault());
}

function showMatches(isShown) {
  byId("matches").hidden = !isShown;
  byId("search").setAttribute("aria-expanded", isShown);
}

function listMatches() {
  const { matches, current } = search;
  const start = current - (current % MATCHES_A_PAGE);
  const options = matches.slice(start, start + MATCHES_A_PAGE).map((match, n) =>
    html(
      "div",
      {
        id: `match-${n}`,
        role: "option",
        "aria-selected": start + n === current,
        click: () => chooseMatch(start + n),
      },
      html("b", {}, match.title),
      html("span", { class: "quiet" }, matchDetail(match)),
    ),
  );
  const status = matches.length
    ? `${countText(current + 1)} of ${countText(matches.length)}. Enter shows it; n goes on to the next.`
    : "Nothing matches.";
  replaceContent(byId("matches"), html("p", { class: "quiet" }, status), options);
  showMatches(byId("search").value.trim() !== "");
  byId("search").setAttribute("aria-activedescendant", `match-${current - start}`);
  options[current - start]?.scrollIntoView({ block: "nearest" });
}

function chooseMatch(position) {
  if (!search.matches.length) return;
  search.current = (position + search.matches.length) % search.matches.length;
  search.matches[search.current].choose();
  byId("canvas").focus();
}

export const chooseNextMatch = (step) => chooseMatch(search.current + step);

function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const count = search.matches.length;
  if (event.key === "Enter") chooseMatch(search.current);
  else if (event.key === "Escape") byId("canvas").focus();
  else if (step && count) {
    search.current = (search.current + step + count) % count;
    listMatches();
  } else return;
  event.preventDefault();
}

// How large a closed box is, from its text.

const TYPEFACE = 'system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif';
export const FONTS = {
  title: `600 12px ${TYPEFACE}`,
  detail: `10.5px ${TYPEFACE}`,
  tag: `10px ${TYPEFACE}`,
};
export const LINE_HEIGHT = 14;
export const TAG_PITCH = 18;
export const TAG_GAP = 5;
const MAX_CHARACTERS = 52;

const ruler = document.createElement("canvas").getContext("2d");
const widths = new Map();

export function textWidth(text, font) {
  const key = font + text;
  if (!widths.has(key)) {
    ruler.font = FONTS[font];
    widths.set(key, ruler.measureText(text).width);
  }
  return widths.get(key);
}

/** Cut the middle out of a long text: both ends of a name matter. */
export function shortened(text) {
  const half = MAX_CHARACTERS / 2;
  return text.length > MAX_CHARACTERS ? `${text.slice(0, half - 1)}…${text.slice(-half)}` : text;
}

function tagsOf(texts, kind) {
  return texts.map(shortened).map((text) => {
    return { text, kind, width: Math.ceil(textWidth(text, "tag")) + 12 };
  });
}

export function closedShape(box, figure) {
  const lines = [box.title, box.detail, figure].filter(Boolean).map(shortened);
  const tags = [...tagsOf(box.stubs, "stub"), ...tagsOf(box.held, "held")];
  const textWidths = lines.map((line, n) => textWidth(line, n ? "detail" : "title"));
  const padding = box.size ? 42 : 24;
  return {
    lines,
    tags,
    width: 2 * Math.ceil(Math.max(56, Math.max(...textWidths) + padding) / 2),
    height: Math.max(12 + LINE_HEIGHT * lines.length, TAG_PITCH * tags.length),
    overhang: Math.max(0, ...tags.map((tag) => tag.width + TAG_GAP)),
  };
}

// Whatever a user wrote or the server sent goes into the page as text, never as markup.
export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function button(label, onclick) {
  return Object.assign(element("button", "", label), { type: "button", onclick });
}

export function say(place, text, className = "") {
  Object.assign(place, { textContent: text, className });
}

/** Leave out the clauses of a message that only suit the command line. */
export function plain(message) {
  return (message ?? "").split(/(?=[;,] )/).filter((clause) => !/(^|\s)--?[a-z]|`/.test(clause))
    .join("").replace(/^[;,] (or |and )?/, "");
}

function table(className, titles, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return rows.length ? element("table", className, row("th", titles), ...rows.map((r) => row("td", r))) : "";
}

function matchParts(result) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return [
    element("h3", "", result.text),
    element("small", "", `${result.rule ? `Rule ${result.rule}, c` : "C"}onfidence ${percent(result.confidence)}`),
    table("slots", ["Slot", "Value"], Object.entries(result.slots).map(([name, value]) => [name, shown(value)])),
    table("words", ["Word", "Start", "End", "Sure"], result.words.map((word) =>
      [word.text, `${word.start.toFixed(2)} s`, `${word.end.toFixed(2)} s`, percent(word.confidence)])),
  ];
}

function noMatchParts({ heard, reason, nearest }) {
  return [
    heard ? element("h3", "", `Heard “${heard}”`) : "",
    element("small", "", [plain(reason), nearest && `nearest: “${nearest}”`].filter(Boolean).join("; ")),
  ];
}

const MOST_CARDS = 20;

/** The outcome for one file or utterance. It takes its place at once, and is filled in later. */
export class Card {
  constructor(source) {
    this.source = source;
    this.article = element("article", "");
    byId("results").prepend(this.article);
    [...byId("results").children].slice(MOST_CARDS).filter((old) => old.className !== "waiting")
      .forEach((old) => old.remove());
  }

  fill(kind, verdict, ...parts) {
    const title = element("header", "", element("strong", "", verdict), element("span", "", this.source));
    this.article.className = kind;
    this.article.replaceChildren(title, ...parts);
  }

  show(result) {
    if (result.status === "match") this.fill("match", "Match", ...matchParts(result));
    else this.fill("failed", "No match", ...noMatchParts(result));
  }
}

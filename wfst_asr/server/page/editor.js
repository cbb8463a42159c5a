// The grammar: where it starts from, what is kept of it, and what the server says about it.
import { HUNG, ask, describe } from "./server.js";
import { button, byId, element, plain, say } from "./view.js";

const [grammar, lines, checked, faults, notes, examples, reset] =
  ["grammar", "lines", "checked", "faults", "notes", "examples", "reset"].map(byId);
const TYPING_MS = 600;
const KEY = "wfst-asr grammar";
let own, typing, request, checking;

/** Tells of each "usable" grammar, as `chosen` would return it. */
export const editor = new EventTarget();

function kept(text) {
  try {
    if (text === null) localStorage.removeItem(KEY);
    else if (text !== undefined) localStorage.setItem(KEY, text);
    return localStorage.getItem(KEY);
  } catch {
    return null; // the browser allows no storage
  }
}

const isEdited = () => grammar.value.trim() !== "" && grammar.value !== own?.text;

function numberLines(faulty = []) {
  lines.replaceChildren(...grammar.value.split("\n").map((_, index) =>
    element("span", faulty.includes(index + 1) ? "bad" : "", `${index + 1}\n`)));
  lines.scrollTop = grammar.scrollTop;
}

function goTo(line) {
  const end = grammar.value.split("\n").slice(0, line).join("\n").length;
  grammar.focus();
  grammar.setSelectionRange(end, end);
  grammar.scrollTop = line * parseFloat(getComputedStyle(grammar).lineHeight) - grammar.clientHeight / 2;
  grammar.scrollIntoView({ block: "nearest" });
}

function item(className, text, line) {
  return element("li", className, line ? button(`Line ${line}`, () => goTo(line)) : "", text);
}

function noteItem(note) {
  const [, line, text] = note.match(/^(?:grammar(?::(\d+))?: )?(.*)/s);
  return item("", plain(text), Number(line));
}

function showReport(report) {
  const found = report.faults ?? [];
  faults.replaceChildren(...found.map((fault) => item("bad", describe(fault), fault.line)));
  numberLines(found.map((fault) => fault.line));
  notes.replaceChildren(...[
    ...report.words && own.lists.length ? [`An edited grammar lacks the server’s lists: ${own.lists.join(", ")}`] : [],
    ...report.warnings ?? [],
    ...Object.entries(report.guessed ?? {}).map(([word, phones]) => `Guessed ${word}: ${phones}`),
    ...(report.confusable ?? []).slice(0, 2).map(([one, other]) => `“${one}” sounds like “${other}”`),
  ].map(noteItem));
  const sentences = Object.entries(report.examples ?? {});
  examples.parentElement.hidden = !sentences.length;
  examples.replaceChildren(...sentences.flatMap(([rule, text]) => [element("dt", "", rule), element("dd", "", text)]));
}

function showTrouble(message) {
  say(checked, `${message} `, "bad");
  checked.append(button("Try again", check));
}

async function examine(signal) {
  const options = { signal, onHang: () => showTrouble(HUNG) };
  if (!own) {
    own = await ask("grammar", options);
    if (!grammar.value && kept() === null) grammar.value = own.text;
  }
  const text = isEdited() ? grammar.value : "";
  const report = text ? await ask("check", { body: text, ...options }) : own;
  reset.hidden = grammar.value === own.text;
  showReport(report);
  if (report.status !== "ok") {
    say(checked, "This grammar cannot be used:", "bad");
    return null;
  }
  if (text) say(checked, `No faults; ${report.words} words.`, "good");
  else say(checked, own.examples ? "The server’s own grammar is used." : "The server takes free text.");
  editor.dispatchEvent(new CustomEvent("usable", { detail: text }));
  return text;
}

function check() {
  clearTimeout(typing);
  request?.abort();
  const { signal } = request = new AbortController();
  typing = null;
  say(checked, "Checking…");
  checking = examine(signal);
  checking.catch((error) => {
    if (signal.aborted) return;
    checking = null;
    showTrouble(error.message);
  });
}

/** Return the text to send: "" for the server's own grammar, or null if it has faults. */
export async function chosen() {
  for (;;) {
    if (typing || !checking) check();
    try {
      return await checking;
    } catch (error) {
      if (error.name !== "AbortError") throw error; // or else it was edited meanwhile
    }
  }
}

grammar.oninput = () => {
  kept(grammar.value === own?.text ? null : grammar.value);
  numberLines();
  say(checked, "Checking…");
  request?.abort();
  clearTimeout(typing);
  typing = setTimeout(check, TYPING_MS);
};
grammar.onscroll = () => { lines.scrollTop = grammar.scrollTop; };
reset.onclick = () => {
  grammar.focus();
  grammar.select();
  document.execCommand("insertText", false, own.text); // unlike setting the value, this can be undone
};
addEventListener("hashchange", check);
grammar.value = kept() ?? "";
numberLines();
check();

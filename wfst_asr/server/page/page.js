// Whatever a user wrote or the server sent goes into the page as text, never as markup.
const [grammar, lines, checked, faults, notes, record, upload, progress, results] =
  "grammar lines checked faults notes record upload progress results"
    .split(" ").map((id) => document.getElementById(id));
const token = new URLSearchParams(location.hash.slice(1) || location.search).get("token");
const query = token ? `?${new URLSearchParams({ token })}` : "";
const TYPING_MS = 600;
const MOST_RESULTS = 20;
let typing, stopRecording;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function say(place, text, className = "") {
  Object.assign(place, { textContent: text, className });
}

async function post(path, body) {
  try {
    return await (await fetch(path + query, { method: "POST", body })).json();
  } catch {
    return { status: "error", reason: "The server did not answer.", faults: [] };
  }
}

function numberLines(faulty = []) {
  lines.replaceChildren(...grammar.value.split("\n").map((_, index) =>
    element("span", faulty.includes(index + 1) ? "bad" : "", `${index + 1}\n`)));
  lines.scrollTop = grammar.scrollTop;
}

function faultItem({ line, problem, remedy }) {
  const item = element("li", "", element("span", "bad", problem), remedy ? ` Fix: ${remedy}` : "");
  if (line) {
    item.prepend(element("button", "", `Line ${line}`));
    item.firstChild.onclick = () => {
      const before = grammar.value.split("\n").slice(0, line);
      const end = before.join("\n").length;
      grammar.focus();
      grammar.setSelectionRange(end - before.at(-1).length, end);
    };
  }
  return item;
}

async function check() {
  const text = grammar.value;
  const report = text.trim() ? await post("check", text) : {};
  if (text !== grammar.value) return;
  const found = report.faults ?? [];
  if (!report.status) say(checked, "The server's own grammar or language model is used.");
  else if (report.status === "ok") say(checked, `No faults; ${report.words} words.`, "good");
  else say(checked, found.length ? "This grammar cannot be used:" : report.reason, "bad");
  faults.replaceChildren(...found.map(faultItem));
  numberLines(found.map((fault) => fault.line));
  notes.replaceChildren(...[
    ...report.warnings ?? [],
    ...Object.entries(report.guessed ?? {}).map(([word, phones]) => `Guessed ${word}: ${phones}`),
    ...(report.confusable ?? []).slice(0, 2).map(([one, other]) => `“${one}” sounds like “${other}”`),
    ...[...new Set(report.samples)].slice(0, 2).map((sentence) => `Try saying “${sentence}”`),
  ].map((note) => element("li", "", note)));
}

function table(className, titles, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return rows.length ? element("table", className, row("th", titles), ...rows.map((r) => row("td", r))) : "";
}

function show(result) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const parts = result.status === "match" ? [
    element("h3", "good", result.text),
    element("small", "", `${result.rule ? `Rule ${result.rule}, c` : "C"}onfidence ${percent(result.confidence)}`),
    table("slots", ["Slot", "Value"], Object.entries(result.slots).map(([name, value]) => [name, plain(value)])),
    table("words", ["Word", "Start (s)", "End (s)", "Confidence"], result.words.map((word) =>
      [word.text, word.start.toFixed(2), word.end.toFixed(2), percent(word.confidence)])),
  ] : [
    element("h3", "bad", "No match"),
    element("small", "", result.reason, result.nearest ? `; nearest: “${result.nearest}”` : ""),
  ];
  results.prepend(element("article", "", ...parts));
  results.children[MOST_RESULTS]?.remove();
}

async function startRecording() {
  if (!navigator.mediaDevices) throw new Error("browsers record only on localhost or over HTTPS");
  const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
  const socket = new WebSocket(new URL(`./${query}`, location).href.replace(/^http/, "ws"));
  const release = () => {
    capture.port.onmessage = stopRecording = null;
    microphone.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
    record.textContent = "Record";
  };
  let stopped = false;
  socket.onopen = () => {
    socket.send(JSON.stringify({ config: { sample_rate: context.sampleRate, grammar: chosenGrammar() } }));
    capture.port.onmessage = ({ data }) => socket.send(data);
    context.createMediaStreamSource(microphone).connect(capture);
    stopRecording = () => {
      stopped = true;
      release();
      socket.send(JSON.stringify({ eof: 1 }));
    };
    Object.assign(record, { textContent: "Stop", disabled: false });
  };
  socket.onmessage = ({ data }) => {
    const reply = JSON.parse(data);
    if (reply.error) return say(progress, reply.error, "bad");
    say(progress, stopped ? "" : `${reply.partial || "Listening"}…`);
    reply.utterances?.forEach(show);
  };
  socket.onclose = () => {
    if (stopped) return;
    release();
    record.disabled = false;
    if (!progress.className) say(progress, "The server closed the connection.", "bad");
  };
}

function chosenGrammar() {
  return grammar.value.trim() ? grammar.value : "";
}

record.onclick = async () => {
  if (stopRecording) return stopRecording();
  record.disabled = true;
  say(progress, "Starting…");
  try {
    await startRecording();
  } catch (error) {
    say(progress, `The microphone cannot be used: ${error.message}`, "bad");
    record.disabled = false;
  }
};

upload.onchange = async () => {
  if (!upload.files.length) return;
  const form = new FormData();
  form.set("grammar", chosenGrammar());
  form.set("audio", upload.files[0]);
  upload.value = "";
  say(progress, "Decoding…");
  const result = await post("transcribe", form);
  if (result.status === "error") return say(progress, result.reason, "bad");
  say(progress, "");
  show(result);
};

grammar.oninput = () => {
  numberLines();
  say(checked, "Checking…");
  clearTimeout(typing);
  typing = setTimeout(check, TYPING_MS);
};
grammar.onscroll = () => { lines.scrollTop = grammar.scrollTop; };
grammar.oninput();

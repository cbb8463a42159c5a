// The microphone, streamed to the server over its WebSocket.
import { chosen, editor } from "./editor.js";
import { HUNG, PATIENCE_MS, STOPPED, Trouble, address, ask, describe } from "./server.js";
import { Card, byId, say } from "./view.js";

const [record, progress] = ["record", "progress"].map(byId);
const AUDIO = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const FAULTY = "Mend the grammar’s faults, and then record.";
let session; // aborting it ends the recording, or the wait for one

function whenAborted(signal, action) {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action);
}

async function openMicrophone(signal) {
  if (!navigator.mediaDevices) throw new Error("browsers record only on localhost or over HTTPS");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: AUDIO });
  whenAborted(signal, () => microphone.getTracks().forEach((track) => track.stop()));
  return microphone;
}

async function start(mine) {
  const { signal } = mine;
  const fail = (message) => {
    if (session === mine) say(progress, message, "bad");
    mine.abort();
  };
  await ask("grammar", { signal, onHang: () => say(progress, HUNG, "bad") });
  let grammar = await chosen();
  if (grammar === null) return fail(FAULTY);
  editor.addEventListener("usable", ({ detail }) => { grammar = detail; }, { signal });
  signal.throwIfAborted();
  const context = new AudioContext();
  whenAborted(signal, () => context.close());
  await context.audioWorklet.addModule("capture.js").catch(() => { throw new Trouble(STOPPED); });
  const microphone = await openMicrophone(signal);
  signal.throwIfAborted();
  microphone.getTracks()[0].onended = () => fail("The microphone was disconnected.");

  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
  const socket = new WebSocket(address("./").replace(/^http/, "ws"));
  const send = (message) => socket.send(JSON.stringify(message));
  let sent, answered = Date.now();
  const watch = setInterval(() => Date.now() > answered + 2 * PATIENCE_MS && say(progress, HUNG, "bad"), 1000);
  whenAborted(signal, () => {
    clearInterval(watch);
    capture.port.onmessage = socket.onclose = null;
    if (socket.readyState === WebSocket.OPEN) send({ eof: 1 });
    else socket.close();
  });
  socket.onopen = () => context.createMediaStreamSource(microphone).connect(capture);
  capture.port.onmessage = ({ data }) => {
    if (grammar !== sent) send({ config: { sample_rate: context.sampleRate, grammar, wake: false } });
    sent = grammar;
    socket.send(data);
  };
  socket.onmessage = ({ data }) => {
    const reply = JSON.parse(data);
    answered = Date.now();
    if (reply.error) return fail(describe(reply.faults[0]));
    if (!signal.aborted) say(progress, `${reply.partial || "Listening"}…`);
    reply.utterances?.forEach((result) => new Card("Microphone").show(result));
  };
  socket.onclose = () => fail(STOPPED);
}

// The button is never disabled, which would cost it the keyboard's focus.
record.onclick = async () => {
  if (session && !session.signal.aborted) {
    say(progress, "");
    return session.abort();
  }
  const mine = session = new AbortController();
  mine.signal.onabort = () => { record.textContent = "Record"; };
  record.textContent = "Stop";
  say(progress, "Starting…");
  try {
    await start(mine);
  } catch (error) {
    if (mine.signal.aborted) return;
    mine.abort();
    say(progress, error instanceof Trouble ? error.message : `The microphone cannot be used: ${error.message}`, "bad");
  }
};
editor.addEventListener("usable", () => progress.textContent === FAULTY && say(progress, ""));

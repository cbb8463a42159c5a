// Uploads, each with a card of its own.
import { chosen, editor } from "./editor.js";
import "./recorder.js";
import { HUNG, STOPPED, ask, describe } from "./server.js";
import { Card, button, byId, element } from "./view.js";

const [upload, sample] = ["upload", "sample"].map(byId);

async function decode(name, read) {
  const card = new Card(name);
  const request = new AbortController();
  const { signal } = request;
  const fail = (verdict, why = "") => card.fill("failed", verdict, element("small", "", why));
  const status = element("small", "");
  card.fill("waiting", "Decoding…", status, button("Cancel", () => {
    request.abort();
    fail("Cancelled");
    upload.focus();
  }));
  try {
    const grammar = await chosen();
    signal.throwIfAborted();
    if (grammar === null) {
      fail("Waiting for the grammar", "It will be tried once the grammar’s faults are mended.");
      return editor.addEventListener("usable", () => {
        card.article.remove();
        decode(name, read);
      }, { once: true });
    }
    const body = new FormData();
    body.set("grammar", grammar);
    body.set("audio", await read(), "audio");
    const result = await ask("transcribe", { body, signal, onHang: () => { status.textContent = `${HUNG} `; } });
    if (result.status === "error") fail("Not decoded", result.faults.map(describe).join(" "));
    else card.show(result);
  } catch (error) {
    if (!signal.aborted) fail("Not decoded", error.message);
  }
}

upload.onchange = () => {
  for (const file of upload.files) decode(file.name, () => file);
  upload.value = "";
};
sample.onclick = () => decode("Sample clip", () =>
  fetch("sample.flac").then((reply) => reply.blob(), () => { throw new Error(STOPPED); }));

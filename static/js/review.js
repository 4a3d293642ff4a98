// The abstractor's loop: show a passage, send the answer, show the next.
import { assignmentUrl, DiskFull, insist, outcomeUrl, Refused, SignedOut } from "./api.js";
import { Clock } from "./clock.js";
import { asksFor, closeDetails, openDetails } from "./details.js";
import { TOO_SOON_MS } from "./keys.js";
import { drawMessage, drawPassage, excerpt, showNote } from "./text.js";

const $ = (id) => document.getElementById(id);
const SLOW_SAVE_MS = 250;
const ASK_AGAIN_MS = { waiting: 3000, done: 8000 };
const MESSAGES = {
  waiting: "Colleagues hold all the passages that are left, or more are on their way. If one becomes free, it will appear here.",
  done: "There is nothing left to read. Thank you. If more notes arrive, their passages will appear here.",
  paused: "Paused, and the clock is stopped. Press P to go on.",
};

let turn = null;
let shownAt = 0;
let paused = false;
let busy = false;
let unsent = false;
let lastAnswer = "";
let movedOnAt = -Infinity;
let askAgain;
let tally = null;
let version = Number($("surface").dataset.version);

const clock = new Clock("review", (totals) => drawTally((tally = totals)));

function say(words, trouble = false) {
  Object.assign($("status"), { textContent: words, className: trouble ? "trouble" : "" });
}

function drawTally() {
  const time = (seconds) => {
    const minutes = Math.floor(seconds / 60);
    return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  };
  $("tally").textContent = `Today ${tally.read_today} read in ${time(tally.seconds_today)} · Total ${tally.read_in_all} in ${time(tally.seconds_in_all)}`;
}

function count(change) {
  if (!tally) return;
  tally.read_today = Math.max(0, tally.read_today + change);
  tally.read_in_all += change;
  drawTally();
}

function onTrouble(error) {
  const kept = unsent ? ` Your “${lastAnswer}” is kept and will be sent.` : "";
  $("sign-in-again").hidden = !(error instanceof SignedOut);
  document.body.classList.toggle("signed-out", error instanceof SignedOut);
  if (error instanceof SignedOut) say(`You are signed out.${kept}`, true);
  else if (error instanceof DiskFull) say(`The server's disk is full. Tell your admin.${kept}`, true);
  else say(error ? `Connection lost. Trying again…${kept}` : "", Boolean(error));
  clock.running = !error && isReading();
  for (const button of document.querySelectorAll("[data-answer]")) button.disabled = Boolean(error) || !isReading();
}

const send = (url, body) => insist(url, body, onTrouble);
const isReading = () => Boolean(turn?.assignment) && !paused;

/** One thing at a time: keys pressed meanwhile belong to a passage that is not on screen yet. */
async function act(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    // A new version may ask for other fields than this page has.
    if (error.status === 409) await renewCodebook();
    say(error.message, true);
    // Its note was withdrawn from the study.
    if (error.status === 404 && work !== ask) setTimeout(() => act(ask));
  } finally {
    busy = unsent = false;
  }
}

function draw() {
  if (isReading()) drawPassage(turn.assignment);
  else drawMessage(MESSAGES[paused ? "paused" : turn.state]);
  for (const control of document.querySelectorAll("[data-answer], #show-note, #comment, #revealed")) {
    control.disabled = !isReading();
  }
  $("pause").lastElementChild.textContent = paused ? "Resume" : "Pause";
  $("surface").dataset.assignment = isReading() ? turn.assignment.id : "";
  clock.running = isReading();
  clearInterval(askAgain);
  if (!paused && !turn.assignment) askAgain = setInterval(() => act(ask), ASK_AGAIN_MS[turn.state]);
}

async function take(next) {
  if (next.assignment && next.assignment.protocol_version > version) await renewCodebook();
  if (next.assignment?.id !== turn?.assignment?.id) {
    $("comment").value = "";
    $("revealed").checked = false;
    closeDetails();
    clock.tick();
    shownAt = clock.seconds;
  }
  [turn, paused] = [next, false];
  draw();
}

async function renewCodebook() {
  const { html, protocol_version, ...shape } = await send(outcomeUrl("codebook"));
  if (JSON.stringify(shape) !== JSON.stringify(JSON.parse($("shape").textContent))) {
    unsent = false;
    location.reload(); // the answers or the fields have changed
  }
  const copies = document.querySelectorAll(".codebook");
  const before = copies[0].innerHTML;
  for (const copy of copies) copy.innerHTML = html || "This outcome has no codebook.";
  version = protocol_version;
  if (copies[0].innerHTML !== before) {
    say("The codebook has changed. Please read it again.", true);
    $("codebook").showModal();
  }
}

const ask = async () => take(await send(outcomeUrl("next"), {}));

async function answer(verdict, fields) {
  if (!isReading()) return;
  if (performance.now() - movedOnAt < TOO_SOON_MS) return say(`A second press came too soon after your “${lastAnswer}”, and was ignored.`);
  if (asksFor(verdict) && !fields) {
    return openDetails(verdict, (values) => act(() => answer(verdict, values)));
  }
  [lastAnswer, unsent] = [verdict, true];
  clock.tick();
  const slow = setTimeout(() => clock.running && say("Saving…"), SLOW_SAVE_MS);
  const reply = await send(assignmentUrl(turn.assignment.id, "verdict"), {
    verdict,
    fields,
    comment: $("comment").value,
    revealed_arm: $("revealed").checked,
    seconds: Number((clock.seconds - shownAt).toFixed(2)),
  }).finally(() => clearTimeout(slow));
  if (reply.stored) {
    count(1);
    say(`Saved: ${verdict}.`);
  } else {
    say("Not saved: that passage had gone to a colleague, or was answered in another tab.", true);
  }
  await take(reply);
  movedOnAt = performance.now();
}

async function correct(earlier) {
  if (!earlier) return say("There is nothing to undo.");
  const reply = await send(assignmentUrl(earlier.id, "undo"), {});
  count(-1);
  movedOnAt = -Infinity;
  say(`Your “${earlier.verdict}” is withdrawn. Answer this passage again.`);
  await take(reply);
  $("comment").value = earlier.comment;
  $("revealed").checked = earlier.revealed_arm;
  closeDetails(earlier.fields);
}

async function showRecent() {
  const entries = (await send(outcomeUrl("recent"))).map((earlier) => {
    const entry = $("recent-entry").content.cloneNode(true);
    entry.querySelector(".tag").textContent = earlier.verdict;
    entry.querySelector(".excerpt").append(excerpt(earlier));
    entry.querySelector("button").addEventListener("click", () => {
      $("recent").close();
      act(() => correct(earlier));
    });
    return entry;
  });
  if (!entries.length) return say("You have no verdicts to correct yet.");
  $("recent-list").replaceChildren(...entries);
  $("recent").showModal();
}

async function togglePause() {
  if (paused) return ask();
  paused = true;
  closeDetails();
  draw();
  clock.report();
}

async function openNote(token) {
  const note = await send(`${assignmentUrl(turn.assignment.id, "note")}?note=${token}`);
  showNote(note, (other) => () => act(() => openNote(other)));
}

const actions = {
  "#undo": async () => correct((await send(`${outcomeUrl("recent")}?limit=1`))[0]),
  "#show-note": () => openNote(""),
  "#show-recent": showRecent,
  "#pause": togglePause,
  "[data-answer]": (button) => answer(button.value),
};
for (const [selector, action] of Object.entries(actions)) {
  for (const button of document.querySelectorAll(selector)) {
    button.addEventListener("click", () => act(() => action(button)));
  }
}
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
act(ask);

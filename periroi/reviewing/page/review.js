// The lists, the shown case and its actions. The server holds every change; the address holds where the user is.

import { SIDES, address, byId, element, get, post, sentence, suggest, tell } from "./common.js";
import { Stage } from "./stage.js";

// `doubt` is what accepting a case records.
const QUEUES = {
  crops: { title: "Doubtful crops", doubt: "crop", accept: "Accept crops", none: "No crop is in doubt." },
  rejections: { title: "Rejections", doubt: "rejection", accept: "Accept rejection", none: "Nothing was rejected." },
  copies: { title: "Copies", doubt: "copy", accept: "Accept copy", none: "No photograph is in two files." },
  suspects: { title: "Suspects", doubt: "subject", none: "No subject is in doubt." },
  all: { title: "All photos", doubt: "crop", accept: "Accept crops", none: "There are no photos." },
  corrected: { title: "Corrections", doubt: "crop", accept: "Accept crops", none: "Nothing is corrected yet." },
};
const TO_DO = ["crops", "rejections", "copies", "suspects"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const view = { queue: "", place: "", person: "", column: "", value: "" };
const stage = new Stage((change, started) =>
  inTurn(() => {
    started?.();
    return save(change);
  }),
);
const editedAt = []; // The view at each change, for undo to go back to.
let overview = null;
let listing = null;
let shown = null; // The case.
let turn = Promise.resolve();
let waiting = 0;

/** Run the user's actions one after the other, so that each meets the case that the last one left. */
function inTurn(action) {
  waiting += 1;
  document.body.ariaBusy = "true";
  turn = turn
    .then(action)
    .catch((error) => tell(sentence(error.message), "failed"))
    .finally(() => (document.body.ariaBusy = String(--waiting > 0)));
}

// Loading and drawing

async function refresh() {
  overview = await get("overview");
  if (!Object.hasOwn(QUEUES, view.queue)) {
    view.queue = TO_DO.find((name) => overview.queues[name].done < overview.queues[name].cases) ?? "all";
  }
  byId("name").textContent = overview.name;
  document.title = `Review ${overview.name} · periroi`;
  byId("undo").disabled = !overview.changes;
  if (byId("column").length !== overview.columns.length + 1) {
    byId("column").replaceChildren(new Option("Column", ""), ...overview.columns.map((name) => new Option(name, name)));
  }
  await load();
  if (!overview.is_complete) completeSoon();
}

let isCompleting = false;

/** Ask for the slow part, such as the copies, once the first case is on the screen. */
async function completeSoon() {
  if (isCompleting) return;
  isCompleting = true;
  await Promise.allSettled([...document.images].map((image) => image.decode()));
  const isDone = await post("complete").catch((error) => tell(sentence(error.message), "failed"));
  isCompleting = false;
  if (isDone) inTurn(refresh);
}

async function load() {
  const { queue, person, column, value, place } = view;
  const where = column && value ? column + (/^([<>=]|!=)/.test(value) ? "" : "=") + value : "";
  let fault = "";
  try {
    listing = await get("cases", { queue, person, where, ...(place === "" ? {} : { place }) });
  } catch (error) {
    if (!where) throw error;
    fault = error.message;
    listing = { total: 0, place: 0, start: 0, cases: [] };
  }
  shown = listing.cases[listing.place - listing.start] ?? null;
  if (shown) view.place = listing.place;
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(view).filter(([, part]) => part !== ""))}`);

  // A correction that does not fit may name a photo that is not there.
  const isKnown = shown && shown.dropped !== null;
  const photo = isKnown ? await get("photo", { source: shown.source }) : null;
  const strips = photo ? await Promise.all(stripsOf(photo)) : [];
  drawQueues();
  drawList();
  byId("empty").hidden = Boolean(shown);
  byId("case").hidden = !shown;
  if (shown) drawCase(photo);
  else drawEmpty(fault);
  byId("strips").replaceChildren(...strips);
  stage.show(photo);
}

function drawQueues() {
  const buttons = Object.entries(QUEUES).map(([name, { title }]) => {
    const { cases, done } = overview.queues[name];
    let count = (TO_DO.includes(name) ? cases - done : cases).toLocaleString("en");
    if (TO_DO.includes(name) && cases && cases === done) count = "✓";
    if (name === "suspects" && !cases) count = "–";
    if (name === "copies" && !overview.is_complete) count = "…";
    const properties = { id: `queue-${name}`, ariaCurrent: String(name === view.queue) };
    const button = element("button", properties, title, element("span", { className: "count" }, count));
    button.onclick = () => inTurn(() => go({ queue: name, place: "" }));
    return button;
  });
  byId("queues").replaceChildren(...buttons);
}

function drawList() {
  const items = listing.cases.map((item, number) => {
    const classes = [item.done && "done", item.dropped && "dropped"].filter(Boolean);
    const ofPerson = item.looks_like ? `and ${item.looks_like}` : "all their photos";
    const button = element(
      "button",
      { className: classes.join(" "), ariaCurrent: String(item === shown), tabIndex: -1 },
      element("b", {}, item.person || item.subject || "Unknown subject"),
      element("small", {}, item.person ? ofPerson : item.source.split("/").at(-1)),
    );
    const place = listing.start + number;
    button.onclick = () => inTurn(() => go({ place }));
    return element("li", {}, button);
  });
  byId("cases").replaceChildren(...items);
  byId("cases").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  const numbers = [listing.place + 1, listing.total].map((number) => number.toLocaleString("en"));
  byId("place").textContent = shown ? numbers.join(" of ") : "";
  byId("previous").disabled = !listing.place;
  byId("next").disabled = listing.place + 1 >= listing.total;
}

function drawEmpty(fault) {
  let texts = [QUEUES[view.queue].none];
  if (fault || overview.queues[view.queue].cases) {
    texts = ["Nothing in this list fits the filter.", fault || "Clear the filter, or try All photos."];
  } else if (view.queue === "copies" && !overview.is_complete) {
    texts = ["Looking for copies…"];
  } else if (view.queue === "suspects") {
    const how = "To find photos that look like somebody else, and two ids of one person, run this and come back:";
    texts = ["No suspects are listed.", how, overview.check_command];
  }
  drawMessage(...texts);
}

function drawMessage(...texts) {
  [...byId("empty").children].forEach((part, number) => (part.textContent = texts[number] ?? ""));
}

function drawCase(photo) {
  const badges = [];
  if (shown.dropped || photo?.dropped) badges.push(element("span", { className: "badge dropped" }, "Dropped"));
  else if (shown.done && view.queue !== "corrected") badges.push(element("span", { className: "badge" }, "✓ Done"));
  byId("badges").replaceChildren(...badges);
  byId("subject").textContent = shown.subject || shown.person || "Unknown subject";
  byId("source").textContent = shown.source;
  byId("note").textContent = shown.note;
  byId("faults").textContent = (photo?.faults ?? []).map(sentence).join(" ");
  const labels = Object.entries(photo?.labels ?? {}).map(([name, value]) => `${name}: ${value}`);
  byId("labels").textContent = labels.slice(0, 5).join(" · ");
  byId("labels").title = labels.join("\n");

  const verdict = `Accept as ${isPair() ? "two people" : shown.subject}`;
  byId("accept").firstChild.textContent = QUEUES[view.queue].accept ?? verdict;
  byId("drop").firstChild.textContent = photo?.dropped ? "Keep photo" : "Drop photo";
  for (const id of ["accept", "drop", "relabel"]) byId(id).disabled = !photo;
  byId("merge").disabled = !photo?.subject;
  byId("restore").disabled = !(view.queue === "corrected" || (shown.person ? shown.done : photo?.corrected));
}

/** The rows of small pictures to compare a photo with: its twin, its person's other eyes, and a look-alike's. */
function stripsOf(photo) {
  const strips = [];
  if (shown.twin) strips.push(twinStrip(shown.twin));
  if (photo.subject) strips.push(personStrip(photo.subject, "Other eyes of", photo.source));
  if (shown.looks_like && shown.looks_like !== photo.subject) {
    strips.push(personStrip(shown.looks_like, "Eyes of", photo.source));
  }
  return strips;
}

async function personStrip(subject, words, besides) {
  const person = await get("person", { subject, besides });
  const count = person.photos.length < person.total ? `${person.photos.length} of ${person.total}` : person.total;
  const remark = person.total ? `${count} photo${person.total === 1 ? "" : "s"}` : "no other photo";
  return strip(`${words} ${person.subject}`, remark, person.photos.map((photo) => tile(photo, person.subject)));
}

async function twinStrip(source) {
  const twin = await get("photo", { source });
  const button = tile({ source, sides: SIDES.filter((side) => twin.eyes[side].has_crop) }, twin.subject);
  if (twin.size) button.prepend(element("img", { src: address("photo.jpg", { source }), alt: "" }));
  return strip(`The copy, under ${twin.subject || "no subject"}`, twin.dropped ? "dropped" : source, [button]);
}

function strip(title, remark, tiles) {
  const heading = element("h3", {}, title, element("small", {}, ` · ${remark}`));
  return element("section", {}, heading, element("div", { className: "strip" }, ...tiles));
}

function tile({ source, sides }, subject) {
  const eyes = sides.map((side) => element("img", { src: address("eye.png", { source, side }), alt: `${side} eye` }));
  const button = element("button", { title: `Open ${source}` }, ...eyes);
  button.onclick = () => inTurn(() => openPhoto(source, subject));
  return button;
}

// Moving about

async function go(changes) {
  Object.assign(view, changes);
  for (const name of ["person", "column", "value"]) {
    if (name in changes) byId(name).value = view[name];
  }
  await load();
}

async function openPhoto(source, person) {
  const { place } = await get("cases", { queue: "all", person, source });
  history.pushState(null, "", location.href); // Back leads to the case that the user came from.
  await go({ queue: "all", person, column: "", value: "", place });
}

function step(by) {
  const place = listing.place + by;
  if (place >= 0 && place < listing.total) return go({ place });
}

function switchQueue(by) {
  const names = Object.keys(QUEUES);
  return go({ queue: names.at((names.indexOf(view.queue) + by) % names.length), place: "" });
}

function filter() {
  const [person, column, value] = ["person", "column", "value"].map((id) => byId(id).value.trim());
  if (person !== view.person || column !== view.column || value !== view.value) {
    Object.assign(view, { person, column, value, place: "" });
    return load();
  }
}

async function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of Object.keys(view)) view[name] = given.get(name) ?? "";
  if (!/^\d+$/.test(view.place)) view.place = "";
  await refresh();
  for (const name of ["person", "column", "value"]) byId(name).value = view[name];
}

// Changes

const isPair = () => Boolean(shown.person && shown.looks_like);

async function save(change, goesOn = false) {
  tell("Saving…");
  let told;
  try {
    ({ told } = await post("edit", change));
  } catch (error) {
    await load().catch(() => {}); // It puts a moved corner back.
    throw new Error(`Not saved. ${sentence(error.message)}`);
  }
  editedAt.push({ ...view });
  const { source } = shown ?? {};
  await refresh();
  // A case that no longer fits the filter has left the list, and the next has taken its place.
  if (goesOn && shown?.source === source) await step(1);
  tell(`Saved. ${sentence(told)}`, "saved");
}

async function undo() {
  const { told } = await post("undo");
  await go(editedAt.pop() ?? {});
  await refresh();
  tell(`Undone: ${sentence(told)}`, "saved");
}

function accept() {
  if (isPair()) return save({ action: "distinguish", subject: shown.person, other: shown.looks_like }, true);
  return save({ action: "accept", source: shown.source, doubt: QUEUES[view.queue].doubt }, true);
}

function drop() {
  const drops = !stage.photo.dropped;
  return save({ action: "drop", source: shown.source, drop: drops }, drops);
}

async function relabel() {
  const { source, looks_like } = shown;
  const why = "A photo that gets another subject takes that person's gender and ethnicity too.";
  const answer = await ask(`Relabel ${source}`, why, looks_like, overview.labels);
  if (answer) await save({ action: "relabel", source, ...answer });
}

async function merge() {
  const { subject } = stage.photo;
  const twin = shown.twin && (await get("photo", { source: shown.twin })).subject;
  const other = [shown.looks_like, twin].find((name) => name && name !== subject);
  const choice = other ? `Type ${subject} to keep that id instead.` : "Type the id to keep.";
  const why = `All their photos, and any that are cropped later, get one id. ${choice}`;
  const answer = await ask(`Merge ${subject} with ${other ?? "another id"}`, why, other, []);
  if (!answer) return;
  const keepsOwn = other && answer.value.trim() === subject;
  await save({ action: "merge", subject: keepsOwn ? other : subject, into: answer.value });
}

function restore() {
  return save(shown.person ? { action: "restore", person: shown.person } : { action: "restore", source: shown.source });
}

async function finish() {
  await post("finish");
  document.body.classList.add("finished");
  byId("case").hidden = true;
  byId("empty").hidden = false;
  drawMessage("Finished.", "periroi is putting your corrections into the manifest. You can close this tab.");
  tell("");
}

/** Ask for a value, and for one of `columns` if there are any. The answer is null if the user cancels. */
function ask(title, why, likely, columns) {
  const dialog = byId("ask");
  const [select, input] = dialog.querySelectorAll("select, input");
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector("p").textContent = why;
  select.replaceChildren(...(columns.length ? columns : ["subject"]).map((name) => new Option(name, name)));
  select.hidden = !columns.length;
  select.value = "subject";
  input.value = likely ?? "";
  dialog.returnValue = "";
  dialog.showModal();
  input.focus();
  input.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? { column: select.value, value: input.value } : null);
  });
}

// Buttons and keys

const ACTIONS = { accept, drop, relabel, merge, restore, undo, finish, next: () => step(1), previous: () => step(-1) };

/** Do what a button does, if it can be pressed when its turn comes. */
function press(id) {
  stage.save();
  inTurn(() => byId(id).checkVisibility() && !byId(id).disabled && ACTIONS[id]());
}

const KEYS = {
  a: () => press("accept"),
  d: () => press("drop"),
  r: () => press("relabel"),
  m: () => press("merge"),
  o: () => press("restore"),
  u: () => press("undo"),
  j: () => press("next"),
  k: () => press("previous"),
  "]": () => inTurn(() => switchQueue(1)),
  "[": () => inTurn(() => switchQueue(-1)),
  x: () => (stage.picked ? stage.toggleDrop(stage.picked.side) : tell("First pick a corner of that eye, with 1 to 4.")),
  z: () => stage.toggleView(),
  "+": () => byId("zoom-in").click(),
  "=": () => byId("zoom-in").click(),
  "-": () => byId("zoom-out").click(),
  "/": () => byId("person").focus(),
  f: () => byId("column").focus(),
  "?": () => byId("keys").showModal(),
  escape: () => stage.letGo(false),
};
const REPEATING = ["j", "k", "+", "=", "-"]; // A held key must not accept or drop one case after another.

function actionOf(event) {
  const key = event.key.toLowerCase();
  const arrow = ARROWS[event.key];
  if ((event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(key)) {
    return key === "z" && !event.altKey && !event.shiftKey ? KEYS.u : null;
  }
  if (arrow && stage.picked) return () => stage.nudge(...arrow.map((steps) => steps * (event.shiftKey ? 5 : 1)));
  if (event.repeat && (waiting || !(arrow || REPEATING.includes(key)))) return null;
  if (arrow) return arrow[0] + arrow[1] > 0 ? KEYS.j : KEYS.k;
  if (key === "enter" && stage.picked) return () => stage.letGo(true);
  if (/^[1-4]$/.test(key)) return () => stage.pick(key - 1);
  return KEYS[key];
}

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open], .finished")) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const action = actionOf(event);
  if (action) {
    event.preventDefault();
    action();
  }
});
document.addEventListener("keyup", (event) => event.key in ARROWS && stage.save());

for (const id of Object.keys(ACTIONS)) byId(id).onclick = () => press(id);
byId("help").onclick = KEYS["?"];
byId("filters").onchange = () => inTurn(filter);
byId("filters").oninput = (event) => event.target.value || inTurn(filter);
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  document.activeElement.blur();
  inTurn(filter);
};
suggest(byId("person"), () => "subject");
suggest(byId("value"), () => byId("column").value);
suggest(byId("ask").querySelector("input"), () => byId("ask").querySelector("select").value);

// Another tab, or check --run, may have changed things while the user was away.
window.addEventListener("focus", () => waiting || document.querySelector(".finished") || inTurn(refresh));
window.addEventListener("popstate", () => inTurn(readAddress));
// A change that still waits for its turn would be lost, so the browser asks first.
window.addEventListener("beforeunload", (event) => waiting > 1 && event.preventDefault());
inTurn(readAddress);

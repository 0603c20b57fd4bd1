// What the analyst does, and taking it back.

import { address, amendAddress } from "./address.js";
import { correct } from "./correct.js";
import { $ } from "./dom.js";
import { LEVELS, capital } from "./format.js";
import { unfold } from "./incident.js";
import { focusedRow } from "./list.js";
import { loadMap } from "./load-map.js";
import { confirmed, prompted, toast } from "./messages.js";
import { markRowSeen } from "./news.js";
import { page } from "./page.js";
import { Refused, sendAction } from "./server.js";

const DOUBLE_PRESS_MILLISECONDS = 500;
const HAS = { claimed: "has claimed this", done: "marked this done", false_alarm: "marked this a false alarm" };
const undoable = [];
let sending = Promise.resolve(), unsaved = 0, begun = 0, told = 0;

async function analyst() {
  if (!$("name").value.trim()) {
    $("name").value = await prompted("What is your name? Colleagues see it beside what you do.", "Continue");
    $("name").dispatchEvent(new Event("input"));
  }
  return $("name").value.trim();
}

const newId = () => crypto.getRandomValues(new BigUint64Array(2)).reduce((id, part) => id + part.toString(36), "");

// Actions are sent one at a time, in the order given. Throws `Refused`.
async function save(action, row, onDelay) {
  const mark = (step) => {
    unsaved += step;
    if (!row) return;
    row.saving += step;
    row.showState();
  };
  mark(1);
  const sent = sending.then(() => sendAction(action, (why) => onDelay(`Not saved yet: ${why}. Still trying.`)));
  sending = sent.catch(() => {});
  try {
    if (row) row.problem = "";
    await sent;
  } catch (error) {
    if (row) row.problem = error.message;
    throw error;
  } finally {
    await page.refresh();
    mark(-1);
    if (row?.item) row.show(row.item, row.view, true);
  }
}

// `said` tells the analyst what was done, and `effect` what follows. Resolves to whether it was done.
export async function act(fields, said, { row, undo, effect = "", onProblem = (text) => toast(text, { isProblem: true }) } = {}) {
  const by = await analyst();
  if (!by) return false;
  const action = { id: newId(), by, ...fields }, number = ++begun;
  // It is listed at once, so that a quick `u` takes back this action and not the one before.
  const entry = undo && { said, undo: () => undo(action) };
  if (entry) undoable.push(entry);
  try {
    await save(action, row, onProblem);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    if (undoable.includes(entry)) undoable.splice(undoable.indexOf(entry), 1);
    onProblem(`Not saved. ${error.message}`);
    return false;
  }
  // Answers may come in any order, and the toast's Undo takes back the latest action.
  if (number > told) toast(said + effect, { canUndo: Boolean(entry) });
  told = Math.max(told, number);
  return true;
}

export function rememberForUndo(said, undo) {
  undoable.push({ said, undo });
  toast(said, { canUndo: true });
}

export function undoLast() {
  const last = undoable.pop();
  if (last) last.undo(last.said);
  else toast("Nothing to undo. A row's history has what was done before this page was opened.");
}

// `item` is the row as the analyst saw it when deciding.
function actOn(row, item, fields, said, options) {
  const undo = ({ id }) => undoAction(row, item, id, `Undone: ${said}`);
  markRowSeen(row);
  row.isNew = false;
  return act({ ...subject(item), incident: row.seen, ...fields }, said, { row, undo, ...options });
}

const subject = ({ event, id, key, level, revised_at }) => ({ event, row: id, key, level, revised_at });
const undoAction = (row, item, undoes, said, redo) => act({ action: "undo", ...subject(item), incident: row.seen, undoes }, said, { row, undo: redo });

async function undoFromHistory(row, id) {
  const { item } = row, { by, what } = item.history.find((entry) => entry.id === id);
  if (by === (await analyst()) || (await confirmed(`${by} ${what}`, "Undo that"))) undoAction(row, item, id, "Undone.");
}

async function setState(row, state, said, verb) {
  const { item } = row, by = await analyst();
  if (!by) return;
  const isTheirs = item.state !== "open" && item.by !== by, isAgain = item.state === state;
  if (isAgain && state !== "claimed") verb = "Open it again";
  if (isTheirs && !(await confirmed(`${item.by} ${HAS[item.state]}.`, verb))) return;
  if (row.seen && item.incident) said = said.replace(/\.$/, ", with its incident.");
  const fields = { action: "handle", state, takes_over_from: isTheirs ? item.by : null };
  if (!isAgain || (isTheirs && state === "claimed")) return actOn(row, item, fields, said);
  if (state === "claimed") return actOn(row, item, { ...fields, state: "open" }, "Released.");
  return undoAction(row, item, item.state_action, `Undone: ${said}`, () => actOn(row, item, fields, said));
}

function setPriority(row, priority) {
  const { item } = row, rank = LEVELS.indexOf(priority);
  if (item.label?.priority === priority) return toast(`It is labelled ${capital(priority)} already.`);
  const verb = rank > LEVELS.indexOf(item.level) ? "Raised to" : "Labelled";
  const isUrgent = (level) => ["high", "critical"].includes(level);
  const moves = item.state === "open" && isUrgent(priority) !== isUrgent(item.level);
  const effect = moves ? ` It ${isUrgent(priority) ? "joins" : "leaves"} the queue.` : "";
  return actOn(row, item, { action: "label", priority }, `${verb} ${capital(priority)}.`, { effect });
}

function toggleVerified(row) {
  const { item } = row;
  const verify = () => actOn(row, item, { action: "verify" }, "Marked verified.");
  return item.is_verified ? undoAction(row, item, item.verified_action, "No longer verified.", verify) : verify();
}

async function addNote(row) {
  const input = row.part(".details input"), note = input.value.trim();
  if (!note || !(await analyst())) return;
  input.value = "";
  row.open(false);
  if (await actOn(row, row.item, { action: "note", note }, "Note added.")) return;
  input.value ||= note;
  row.open(true);
}

async function setPin(row) {
  const { item } = row, place = address();
  if (!item.is_story) return toast("Only a story can be pinned. Raise it to High or Critical first.");
  if (!(await analyst())) return;
  if (place.view !== "map") await page.go({ ...(place.view ? { event: place.event } : place), view: "map", story: item.id });
  const focused = focusedRow(), { pinning } = await loadMap(), { view, event } = address();
  const hasMovedOn = view !== "map" || event !== place.event || focusedRow() !== focused;
  if (hasMovedOn || !row.item) return;
  const location = await pinning.choose(row);
  if (location !== undefined) actOn(row, item, { action: "pin", location }, `${location ? "Pinned" : "Pin removed"}${row.seen && item.incident ? ", with its incident" : ""}.`);
}

let picked = null; // the row that is to be merged, as it was then

// The first call picks a row, and the second puts it in another's incident.
async function merge(row) {
  const first = picked?.item.event === row.item.event ? picked : null;
  picked?.row.element.classList.remove("is-picked");
  picked = first ? null : { row, item: row.item };
  if (!first) {
    row.element.classList.add("is-picked");
    return toast("Go to the row to merge this into, and choose Merge (g) there. Choose it here again to cancel.");
  }
  if (first.item.id === row.item.id) return toast("Nothing was merged.");
  const into = row.id;
  if (await actOn(first.row, first.item, { action: "merge", into }, "Merged.")) await page.layOut({ focus: (focusedRow() ?? row).id });
}

async function split(row) {
  const { item } = row, other = Object.keys(item.incident?.stories ?? {}).find((id) => id !== item.id);
  if (other && address().incident === item.id) amendAddress({ incident: other }); // the list stays with the rest
  if (await actOn(row, item, { action: "split" }, "Split from its incident.")) await page.layOut();
}

const COMMANDS = {
  split,
  claimed: (row) => setState(row, "claimed", "Claimed.", "Take it over"),
  done: (row) => setState(row, "done", "Marked done.", "Mark it done anyway"),
  false_alarm: (row) => setState(row, "false_alarm", "Marked a false alarm.", "Mark it a false alarm anyway"),
  verified: toggleVerified,
  note: addNote,
  withdraw: (row) => actOn(row, row.item, { action: "withdraw" }, "Label withdrawn."),
  undo: undoFromHistory,
  ...Object.fromEntries(LEVELS.map((level) => [level, (row) => setPriority(row, level)])),
};
const WITHOUT_SAVING = {
  pin: setPin,
  merge,
  async correct(row) {
    const { item } = row;
    if (!(await analyst())) return;
    correct(item, row.view.categories, (change, onProblem) =>
      actOn(row, item, { action: "label", ...change }, "Corrected.", { onProblem }),
    );
  },
  details(row) {
    row.open(!row.isOpened);
    page.refresh();
  },
  whole(row) {
    row.element.classList.add("whole-text");
    row.focus();
  },
};
let last = {};

export function perform(row, command, value) {
  if (!row?.item) return;
  if (command === "unfold") return unfold(row); // the next key waits for the new list
  if (command in WITHOUT_SAVING) return void WITHOUT_SAVING[command](row);
  // Several commands undo themselves, and a double press must not do that.
  const isRepeat = last.row === row && last.command === command;
  if (isRepeat && command !== "note" && (row.saving || performance.now() - last.at < DOUBLE_PRESS_MILLISECONDS)) return;
  last = { row, command, at: performance.now() };
  COMMANDS[command](row, value);
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

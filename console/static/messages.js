// What the page says to the analyst, and what it asks.

import { $, setText } from "./dom.js";

const TOAST_SECONDS = 8;
let toastTimer;

// A problem stays until the next message, or a click, so that it can't be missed.
export function toast(text, { canUndo = false, isProblem = false } = {}) {
  const box = $("toast");
  box.hidden = false;
  box.classList.toggle("problem", isProblem);
  box.querySelector("button").hidden = !canUndo;
  box.querySelector("p").textContent = text;
  clearTimeout(toastTimer);
  if (!isProblem) toastTimer = setTimeout(() => (box.hidden = true), 1000 * TOAST_SECONDS);
}

export function showProblems(problems) {
  $("problems").hidden = !problems.length;
  setText($("problems"), problems.join(" "));
}

const dialog = $("question"), answer = dialog.querySelector("input");
const [cancel, yes] = dialog.querySelectorAll("button");

function ask(text, yesText, wantsAnswer) {
  setText($("question-text"), text);
  setText(yes, yesText);
  answer.hidden = answer.disabled = !wantsAnswer;
  answer.value = "";
  dialog.showModal();
  (wantsAnswer ? answer : cancel).focus();
  // The `close` event comes a frame late, when the next question may be open already.
  return new Promise((resolve) => {
    dialog.onclose = () => dialog.open || resolve(false);
    dialog.onsubmit = (event) => {
      event.preventDefault();
      dialog.close();
      resolve(true);
    };
  });
}

export const confirmed = (text, yesText) => ask(text, yesText, false);
export const prompted = async (text, yesText) => ((await ask(text, yesText, true)) ? answer.value.trim() : "");

cancel.addEventListener("click", () => dialog.close());
$("toast").querySelector("p").addEventListener("click", () => ($("toast").hidden = true));

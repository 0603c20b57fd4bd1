// The dialog for correcting a post's types.

import { $, element, setText, spaced } from "./format.js";

const boxes = () => [...$("types-options").querySelectorAll("input")];
let onSave;

export function editTypes(item, allTypes, save) {
  const chosen = item.label?.types ?? item.types;
  const options = allTypes.map((type) => {
    const label = element("label", ` ${spaced(type)}`);
    label.prepend(Object.assign(element("input"), { type: "checkbox", value: type, checked: chosen.includes(type) }));
    return label;
  });
  $("types-options").replaceChildren(...options);
  setText($("types-text"), item.text);
  $("types-filter").value = "";
  onSave = save;
  $("types").showModal();
  $("types-filter").focus();
}

function bestMatch() {
  const typed = $("types-filter").value.toLowerCase().replaceAll(" ", "");
  const where = (test) => boxes().find((box) => box.value.toLowerCase()[test](typed));
  return typed ? (where("startsWith") ?? where("includes")) : undefined;
}

function highlight() {
  const match = bestMatch();
  for (const box of boxes()) box.parentElement.classList.toggle("match", box === match);
}

function save() {
  $("types").close();
  onSave(boxes().filter((box) => box.checked).map((box) => box.value));
}

$("types-filter").addEventListener("input", highlight);
$("types-filter").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!event.target.value) return save();
  bestMatch()?.click();
  event.target.value = "";
  highlight();
});
$("types-save").addEventListener("click", save);
$("types-cancel").addEventListener("click", () => $("types").close());

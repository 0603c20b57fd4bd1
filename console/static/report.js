// The controls above the situation report.

const form = document.querySelector("form");

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const asked = new URLSearchParams(location.search);
  asked.set("since", form.elements.since.value);
  location.search = asked;
});
form.querySelector("[type=button]").addEventListener("click", () => print());

// The static dashboard's copy buttons and filter.

onEvent("click", "[data-copy]", async (button) => {
  getSelection().selectAllChildren(button.previousElementSibling);
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  toast("Copied");
});

onEvent("input", "[data-filter]", (field) => {
  const words = field.value.toLowerCase().split(/\s+/);
  for (const row of all(".rows > *, tbody > tr")) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const sections = all("main > section");
  for (const section of sections)
    section.hidden = Boolean(field.value) && !section.querySelector(":is(.rows, tbody) > :not([hidden])");
  document.getElementById("no-match").hidden = sections.some((section) => !section.hidden);
});

onEvent("keydown", "body", (_, event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  document.querySelector("[data-filter]").focus();
});

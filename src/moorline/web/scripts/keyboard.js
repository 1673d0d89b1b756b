// The keyboard.
//   data-key   this key presses or focuses me
//   data-card  j and k move between these

function focusCard(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

// The first card takes the focus, once it is known which that is.
function focusFirstCard() {
  const first = app.querySelector("main :is(article, [data-live] > .loading)");
  if (document.activeElement.matches("main") && first?.matches("article")) first.focus({ preventScroll: true });
}

// A decided card is passed over, unless its decision can be undone.
function moveFocus(card, step) {
  const isStop = (other) => other === card || !isSettled(other) || other.querySelector("[data-undo]");
  const cards = all("[data-card]").filter(isStop);
  focusCard(cards[card ? cards.indexOf(card) + step : 0]);
}

function controlFor(key, card) {
  const controls = all("[data-key]").filter((element) => element.dataset.key === key && element.offsetParent);
  if (key === "u") return controls.find((undo) => card?.contains(undo)) ?? latestOf(controls);
  // A card's other keys work only while it has the focus.
  return controls.find((element) => [null, card].includes(element.closest("[data-card]")));
}

const latestOf = (undoButtons) => undoButtons.find((button) => button.dataset.post === latestUndo);

onEvent("keydown", "body", (_, event) => {
  const { key, target } = event;
  if (event.isComposing) return; // In an input method, Escape and Enter are about the word being typed.
  const command = event.ctrlKey || event.metaKey;
  if (key === "Enter" && command) return target.form?.requestSubmit();
  if (key === "Escape") return target.closest(".editor") ? cancelEditor(target) : target.blur();
  const isTyping = target.closest("input:not([type=checkbox]), textarea, select, .editor");
  if (command || event.altKey || key.length > 1 || isTyping) return;
  const card = target.closest("[data-card]");
  if (key === "j" || key === "k") return moveFocus(card, key === "j" ? 1 : -1);
  const control = controlFor(key, card);
  if (!control || event.repeat) return; // A held key decides nothing.
  event.preventDefault();
  if (control.matches("input:not([type=checkbox]), textarea")) control.focus();
  else control.click();
});
